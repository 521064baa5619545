#include "core/egress/policy.hpp"

#include <algorithm>
#include <functional>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostRules = 10'000;
/// An `allow` block needs at least this prefix length to reach the host's own public addresses.
constexpr unsigned kWidestForOwn = 8;

Result<std::vector<EgressRule>> parse_rules(std::string_view key,
                                            const std::vector<std::string>& texts) {
  if (texts.size() > kMostRules)
    return within(key, bad_input("over the limit of 10,000 rules; use *, as in *.example.com"));
  std::vector<EgressRule> rules;
  for (const std::string& text : texts) {
    auto rule = EgressRule::parse(text, key == "deny");
    if (!rule) return within(key, rule.error());
    rules.push_back(std::move(*rule));
  }
  return rules;
}

const EgressRule* find_rule(const std::vector<EgressRule>& rules, const Destination& destination,
                            auto wanted) {
  const auto found = std::ranges::find_if(rules, [&](const EgressRule& rule) {
    return rule.matches_port(destination.port) && wanted(rule) && rule.matches_host(destination);
  });
  return found == rules.end() ? nullptr : &*found;
}

bool is_whole(const EgressRule& rule) { return !rule.looks_at_requests(); }
bool is_partial(const EgressRule& rule) { return rule.looks_at_requests(); }

bool is_usual_port(std::uint16_t port) { return port == 80 || port == 443; }

Ruling allowed_by(const EgressRule& rule) { return {true, rule.text}; }
Ruling denied_by(const EgressRule& rule) { return {false, rule.text, "a deny rule matches"}; }

Ruling for_want_of(const std::string& rule) {
  return {false, {}, "no rule allows it", "--allow " + shell_quote(rule)};
}

}  // namespace

Result<EgressPolicy> EgressPolicy::of(const Job& job) {
  EgressPolicy policy;
  policy.allow_ = RF_TRY(parse_rules("allow", job.allow));
  policy.deny_ = RF_TRY(parse_rules("deny", job.deny));
  // Only allow rules get default ports. A deny rule without ports covers all, so none slips by.
  for (EgressRule& rule : policy.allow_) {
    if (rule.ports.empty()) rule.ports = {{80, 80}, {443, 443}};
  }
  for (const std::string& text : job.allow_private) {
    const auto block = AddressBlock::parse(trim(text));
    if (!block) {
      return bad_input("allow_private: " + quote(text) +
                       " is not an address or a CIDR block; give one at a time, as in 10.0.0.0/8");
    }
    policy.private_.push_back(*block);
  }
  if (policy.ports().size() > kMostRulePorts)
    return bad_input("allow: the rules name over the limit of 1,024 ports; name fewer");
  return policy;
}

std::set<std::uint16_t> EgressPolicy::ports() const {
  std::set<std::uint16_t> all;
  for (const EgressRule& rule : allow_) {
    for (const auto [first, last] : rule.ports) {
      for (unsigned port = first; port <= last && all.size() <= kMostRulePorts; ++port)
        all.insert(static_cast<std::uint16_t>(port));
    }
  }
  return all;
}

bool EgressPolicy::may_open_tls() const {
  return std::ranges::any_of(allow_, is_partial) || std::ranges::any_of(deny_, is_partial);
}

bool EgressPolicy::names_exactly(std::string_view name) const {
  const auto wanted = canonical_name(name);
  return wanted && std::ranges::any_of(allow_, [&](const EgressRule& rule) {
           return std::ranges::count(rule.names, *wanted) > 0;
         });
}

Ruling EgressPolicy::judge_connection(const Destination& destination) const {
  if (const auto* rule = find_rule(deny_, destination, is_whole)) return denied_by(*rule);
  for (const auto wanted : {is_whole, is_partial}) {
    if (const auto* rule = find_rule(allow_, destination, wanted)) return allowed_by(*rule);
  }
  const std::string host = destination.host();
  return for_want_of(is_usual_port(destination.port) && host != "localhost"
                         ? host
                         : with_port(host, destination.port));
}

const EgressRule* EgressPolicy::inspecting_rule(const Destination& destination) const {
  if (const auto* rule = find_rule(deny_, destination, is_partial)) return rule;
  if (destination.may_be_local_name) {
    // A rule for the whole of one name must not open the others on that port.
    const auto is_partial_and_local = [](const EgressRule& rule) {
      return is_partial(rule) && rule.has_local_name();
    };
    if (const auto* rule = find_rule(allow_, destination, is_partial_and_local)) return rule;
    return inspecting_rule(destination.as_certain());
  }
  if (find_rule(allow_, destination, is_whole) != nullptr) return nullptr;
  return find_rule(allow_, destination, is_partial);
}

bool EgressPolicy::looks_at_paths(const Destination& destination) const {
  const auto has_paths = [](const EgressRule& rule) { return !rule.paths.empty(); };
  return find_rule(deny_, destination, has_paths) != nullptr ||
         find_rule(allow_, destination, has_paths) != nullptr;
}

Ruling EgressPolicy::judge_request(const Destination& destination, std::string_view method,
                                   const UrlPath& path) const {
  const auto matches = [&](const EgressRule& rule) { return rule.matches_request(method, path); };
  if (const auto* rule = find_rule(deny_, destination, matches)) return denied_by(*rule);
  if (const auto* rule = find_rule(allow_, destination, matches)) return allowed_by(*rule);
  const std::string port =
      is_usual_port(destination.port) ? "" : " port=" + std::to_string(destination.port);
  const std::string rule = "method=" + upper_case(method) + " domain=" + destination.host() + port +
                           " path=" + path.to_rule();
  Ruling ruling = for_want_of(rule);
  if (!EgressRule::parse(rule)) ruling.cure.clear();
  return ruling;
}

std::optional<Ruling> EgressPolicy::guard(const Destination& destination, const IpAddress& address,
                                          std::span<const IpAddress> own_addresses) const {
  const IpAddress reached = translated_address(address).value_or(address);
  const auto holds_it = [&](const AddressBlock& block) {
    return block.contains(address) || block.contains(reached);
  };
  for (const EgressRule& rule : deny_) {
    // A method or path rule that matches the destination is applied to each request instead.
    if (rule.matches_port(destination.port) && std::ranges::any_of(rule.blocks, holds_it) &&
        !(is_partial(rule) && rule.matches_host(destination)))
      return denied_by(rule);
  }
  const auto special = guarded_block_of(address);
  if (!special && std::ranges::count(own_addresses, reached) == 0 &&
      std::ranges::count(own_addresses, address) == 0)
    return std::nullopt;
  if (std::ranges::any_of(private_, holds_it)) return std::nullopt;
  if (destination.may_be_local_name &&
      find_rule(allow_, destination, std::mem_fn(&EgressRule::has_local_name)) != nullptr)
    return std::nullopt;
  // A rule's block must be no wider than the special one: 0.0.0.0/0 means only the internet.
  const auto names_it = [&](const AddressBlock& block) {
    if (reached != address && !block.contains(reached)) return block.bits == 128 && holds_it(block);
    return holds_it(block) && block.own_bits() >= (special ? special->own_bits() : kWidestForOwn);
  };
  for (const EgressRule& rule : allow_) {
    if (rule.matches_port(destination.port) && std::ranges::any_of(rule.blocks, names_it) &&
        (is_whole(rule) || rule.matches_host(destination)))
      return std::nullopt;
  }
  return Ruling{false,
                {},
                address.text() + (special ? " is not a public address" : " is this host's own"),
                "--allow-private " + address.text()};
}

}  // namespace ringfence
