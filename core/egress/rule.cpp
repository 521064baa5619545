#include "core/egress/rule.hpp"

#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kLongestRule = 4096;

bool name_matches(std::string_view pattern, std::string_view name) {
  const auto wanted = split(pattern, '.');
  const auto labels = split(name, '.');
  if (wanted[0] == "*" ? labels.size() < wanted.size() : labels.size() != wanted.size())
    return false;
  return std::equal(wanted.rbegin(), wanted.rend(), labels.rbegin(),
                    [](auto kind, auto label) { return kind == "*" || kind == label; });
}

Error bad_host(std::string_view host) {
  const auto has = [&](std::string_view letters) {
    return host.find_first_of(letters) != std::string_view::npos;
  };
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  std::string cure = "write a name such as example.com, an address, or a block such as 10.0.0.0/8";
  if (has(",")) {
    cure = "give each host a rule of its own";
  } else if (has("/") && !IpAddress::parse(host.substr(0, host.find('/')))) {
    cure = "for a path, write domain=HOST path=/PATH";
  } else if (has("*") || host.starts_with('.')) {
    cure = "* stands for whole labels, as in *.example.com";
  } else if (split_port(host).port) {
    cure = "name the port with port=";
  } else if (!std::ranges::all_of(host, is_ascii)) {
    cure = "write the name in its xn-- form";
  }
  return bad_input(quote(host) + " is not a host; " + cure);
}

Status add_host(EgressRule& rule, std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = split_port(host).host;
  if (const auto block = AddressBlock::parse(host)) {
    rule.blocks.push_back(*block);
    return Ok{};
  }
  std::vector<std::string> labels;
  for (const std::string_view label : split_all(host, '.'))
    labels.emplace_back(label == "*" ? "a" : label);
  // Someone who writes 10.0.0.* means an address block, and not a name.
  const bool is_numeric = host.find_first_not_of("0123456789.*") == std::string_view::npos &&
                          host.find_first_of("0123456789") != std::string_view::npos;
  if (is_numeric)
    return bad_input(quote(host) + " is not an address; a block is written 10.0.0.0/8");
  if (!canonical_name(join(labels, "."))) return bad_host(host);
  std::string name = lower_case(host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0)));
  if (name == "localhost") {
    for (const char* each : {"127.0.0.1", "::1"}) rule.blocks.push_back(*AddressBlock::parse(each));
  }
  rule.names.push_back(std::move(name));
  return Ok{};
}

Status add_port(EgressRule& rule, std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = to_number<std::uint16_t>(text.substr(0, dash));
  const auto last =
      dash == std::string_view::npos ? first : to_number<std::uint16_t>(text.substr(dash + 1));
  if (!first || !last || *first == 0 || *last < *first) {
    return bad_input(quote(text) +
                     " is not a port; write a number from 1 to 65535, a rising range as in "
                     "8000-8010, or a list as in 'domain=HOST port=80,8080'");
  }
  rule.ports.push_back({*first, *last});
  return Ok{};
}

Status add_method(EgressRule& rule, std::string_view text) {
  std::string method = upper_case(text);
  if (method != "*" &&
      method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != std::string::npos)
    return bad_input(quote(text) + " is not an HTTP method; write them as in method=GET,HEAD");
  rule.methods.insert(std::move(method));
  return Ok{};
}

Status add_path(EgressRule& rule, std::string_view text) {
  auto path = UrlPath::of_rule((text.starts_with('/') ? "" : "/") + std::string(text));
  if (!path) {
    return bad_input(quote(text) +
                     " is not a valid path pattern; * stands for a whole segment, as in /a/*, and "
                     "there can be no query, dot segment or stray %");
  }
  rule.paths.push_back(std::move(*path));
  return Ok{};
}

Status add_part(EgressRule& rule, std::string_view part) {
  constexpr std::array<std::string_view, 4> kParts{"domain", "port", "method", "path"};
  constexpr std::array kReaders{add_host, add_port, add_method, add_path};
  const std::size_t equals = part.find('=');
  if (equals == std::string_view::npos) {
    return bad_input(quote(part) +
                     " lacks a word such as domain=; a rule is one HOST[:PORT], or parts as in "
                     "'domain=a.com,b.com method=GET'");
  }
  const std::string_view name = part.substr(0, equals);
  const auto* known = std::ranges::find(kParts, name);
  if (known == kParts.end())
    return bad_input("unknown part " + quote(name) + "; " + guess_among(name, kParts));
  for (const std::string_view value : split_all(part.substr(equals + 1), ',')) {
    if (value.empty())
      return bad_input(quote(part) + " has an empty value; put no space after = or a comma");
    RF_CHECK(kReaders.at(static_cast<std::size_t>(known - kParts.begin()))(rule, value));
  }
  return Ok{};
}

Status read_rule(EgressRule& rule) {
  const auto parts = split(rule.text, ' ');
  if (parts.empty()) return bad_input("it is empty; name a host, as in example.com");
  if (parts.size() > 1 || parts[0].find('=') != std::string_view::npos) {
    for (const std::string_view part : parts) RF_CHECK(add_part(rule, part));
    return Ok{};
  }
  if (parts[0].find("://") != std::string_view::npos)
    return bad_input("a rule is not a URL; write HOST[:PORT], or domain=HOST path=/PATH");
  const auto [host, port] = split_port(parts[0]);
  RF_CHECK(add_host(rule, host));
  return port ? add_port(rule, *port) : Ok{};
}

}  // namespace

std::string Destination::host() const {
  if (!name.empty()) return name;
  return address.is_localhost() ? "localhost" : address.text();
}

std::optional<Destination> Destination::as_called(std::string_view claimed) const {
  const auto literal = IpAddress::parse(claimed);
  const auto called = literal ? Destination{{}, *literal}.host() : canonical_name(claimed);
  if (called == host()) return as_certain();
  if (may_be_local_name && called && is_local_name(*called))
    return Destination{*called, address, port};
  return std::nullopt;
}

Result<EgressRule> EgressRule::parse(std::string_view text, bool is_deny) {
  if (text.size() > kLongestRule)
    return bad_input(quote(text) + " is over the limit of 4096 bytes; split it into several rules");
  EgressRule rule{std::string(trim(text)), is_deny};
  std::ranges::replace(rule.text, '\t', ' ');
  if (printable(rule.text) != rule.text)
    return bad_input(quote(text) + " holds a character that does not show; remove it");
  if (const Status read = read_rule(rule); !read) return within(quote(text), read.error());
  if (rule.methods.contains("*")) rule.methods.clear();
  return rule;
}

bool EgressRule::has_local_name() const { return std::ranges::any_of(names, is_local_name); }

bool EgressRule::matches_port(std::uint16_t port) const {
  return ports.empty() || std::ranges::any_of(ports, [&](PortRange range) {
           return range.first <= port && port <= range.last;
         });
}

bool EgressRule::matches_host(const Destination& destination) const {
  if (is_local_name(destination.name)) {
    // Only a rule that says so allows such a name, but what is denied on the loopback stays denied.
    const auto names_it = [&](const std::string& pattern) {
      return is_local_name(pattern) && name_matches(pattern, destination.name);
    };
    return std::ranges::any_of(names, names_it) ||
           (is_deny && matches_host({{}, destination.address, destination.port}));
  }
  // Denying a whole name must wait until the job has said which name it means.
  if (destination.may_be_local_name && has_local_name() && (!is_deny || looks_at_requests()))
    return true;
  if (is_for_any_host() || std::ranges::count(names, "*") > 0) return true;
  if (destination.name.empty()) {
    return std::ranges::any_of(
        blocks, [&](const AddressBlock& block) { return block.contains(destination.address); });
  }
  return std::ranges::any_of(
      names, [&](const std::string& pattern) { return name_matches(pattern, destination.name); });
}

bool EgressRule::matches_request(std::string_view method, const UrlPath& path) const {
  if (!methods.empty() && !methods.contains(upper_case(method))) return false;
  return paths.empty() || std::ranges::any_of(paths, [&](const UrlPath& wanted) {
           const bool strictly = wanted.matches(path, 0, is_deny);
           const bool laxly = wanted.matches(path, 1, is_deny);
           return is_deny ? strictly || laxly : strictly && laxly;
         });
}

}  // namespace ringfence
