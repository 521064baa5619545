#include "shim/proxy/request_check.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kLongestLoggedPath = 1024;
constexpr std::size_t kLongestLoggedMethod = 32;

struct RequestTarget {
  std::optional<std::string_view> authority;
  std::string_view path;   ///< Empty if an absolute URL has no path.
  std::string_view query;  ///< With its question mark.
};

RequestTarget split_target(std::string_view text) {
  RequestTarget target;
  const std::size_t query = std::min(text.find('?'), text.size());
  target.query = text.substr(query);
  target.path = text.substr(0, query);
  const std::size_t scheme = target.path.find("://");
  if (text.starts_with('/') || scheme == std::string_view::npos) return target;
  const std::string_view rest = target.path.substr(scheme + 3);
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  target.authority = rest.substr(0, slash);
  target.path = rest.substr(slash);
  return target;
}

/// Whether the body's length is stated in a form that every server reads in the same way.
bool has_one_length(const HttpHead& head) {
  const auto lengths = head.values_of("content-length");
  const auto codings = head.values_of("transfer-encoding");
  if (lengths.size() + codings.size() > 1) return false;
  if (!lengths.empty()) return to_number<std::uint64_t>(lengths[0]).has_value();
  return codings.empty() || (head.minor_version == 1 && lower_case(codings[0]) == "chunked");
}

std::optional<Decision> check_hosts(RequestTerms& terms, const HttpHead& head,
                                    const RequestTarget& target) {
  auto claims = head.values_of("host");
  if (claims.size() > 1) return terms.refusal("the request has several Host headers");
  if (target.authority) claims.push_back(*target.authority);
  for (const std::string_view claim : claims) {
    const auto [host, port] = split_port(claim);
    const bool is_plain = !port || port->empty() || to_number<std::uint16_t>(*port);
    if (auto refusal = terms.take_name("Host", is_plain ? host : claim)) return refusal;
  }
  return claims.empty() ? terms.take_name("Host", terms.destination.host()) : std::nullopt;
}

/// Reads a path with a stray %, which is sent on as it stands. That is safe only if no rule looks
/// at the path, and no server could take it for a URL.
std::optional<UrlPath> read_leniently(const RequestTerms& terms, std::string_view path) {
  if (terms.policy.looks_at_paths(terms.destination) || path.starts_with("//")) return std::nullopt;
  const auto pieces = split_all(path, '%');
  return UrlPath::of_request(join(std::vector<std::string>(pieces.begin(), pieces.end()), "%25"));
}

/// Bytes after an upgrade are not inspected, so the new protocol must not carry further requests.
bool may_upgrade(std::string_view protocols, bool inspects) {
  const std::string wanted = lower_case(protocols);
  return inspects ? wanted == "websocket" : wanted.find("h2") == std::string::npos;
}

void spell_head(CheckedRequest& request, const RequestTerms& terms, const HttpHead& head,
                const std::string& target, bool inspects) {
  request.head =
      head.method + ' ' + target + " HTTP/1." + std::to_string(head.minor_version) + "\r\n";
  // A server that expects no body might read the body as a further, unchecked request.
  const std::string method = upper_case(head.method);
  const auto lengths = head.values_of("content-length");
  const bool must_be_last =
      inspects && (method == "GET" || method == "HEAD") &&
      (lengths.empty() ? !head.values_of("transfer-encoding").empty() : lengths[0] != "0");
  if (must_be_last) request.head += "Connection: close\r\n";
  for (const auto& [name, value] : head.fields) {
    if (must_be_last && is_among(lower_case(name), "connection upgrade")) continue;
    if (lower_case(name) == "upgrade") {
      if (!may_upgrade(value, inspects)) continue;
      request.asks_upgrade = true;
    }
    request.head.append(name).append(": ").append(value) += "\r\n";
  }
  request.head += terms.for_upstream.value_or("") + "\r\n";
}

}  // namespace

Decision RequestTerms::refusal(std::string reason) const {
  return {destination.host(), destination.port, {false, {}, std::move(reason)}};
}

std::optional<Decision> RequestTerms::take_name(std::string_view what, std::string_view claimed) {
  if (auto called = destination.as_called(claimed)) {
    if (!destination.may_be_local_name) return std::nullopt;
    Ruling ruling = policy.judge_connection(*called);
    // The connection may have passed this check only through a rule for another local name.
    if (ruling.allowed && called->name.empty())
      ruling = policy.guard(*called, called->address, {}).value_or(ruling);
    if (!ruling.allowed) return Decision{called->host(), called->port, std::move(ruling)};
    destination = std::move(*called);
    return std::nullopt;
  }
  Decision decision = refusal("the " + std::string(what) + " differs from " + destination.host() +
                              ", to which the job connected");
  if (const auto name = canonical_name(claimed)) decision.host = *name;
  return decision;
}

CheckedRequest check_request(RequestTerms terms, const HttpHead& head) {
  const Destination& destination = terms.destination;
  const bool inspects = terms.policy.inspects(destination);
  const RequestTarget target = split_target(head.target);
  const bool is_for_server = head.target == "*" && head.method == "OPTIONS";
  const auto plain_path = UrlPath::of_request(
      is_for_server || (target.path.empty() && target.authority) ? "/" : target.path);
  const auto path = plain_path ? plain_path : read_leniently(terms, target.path);
  CheckedRequest request;
  if (upper_case(head.method) == "CONNECT") {
    request.decision = terms.refusal(
        "a job may not use a proxy of its own; drop its proxy variables, and give "
        "--upstream-proxy");
  } else if (auto refusal = check_hosts(terms, head, target)) {
    request.decision = std::move(*refusal);
  } else if (!has_one_length(head)) {
    request = {terms.refusal("the request's length is ambiguous"), 400};
  } else if (!path && (inspects || terms.for_upstream)) {
    request = {terms.refusal("the request's path is ambiguous"), 400};
  } else {
    request.decision = {destination.host(), destination.port,
                        path ? terms.policy.judge_request(destination, head.method, *path)
                             : terms.policy.judge_connection(destination)};
  }
  request.decision.method = head.method.substr(0, kLongestLoggedMethod);
  if (path) request.decision.path = path->to_log().substr(0, kLongestLoggedPath);
  if (!request.decision.ruling.allowed) return request;

  std::string forwarded = head.target;
  if (is_for_server) {
    if (terms.for_upstream) forwarded.clear();
  } else if (inspects || terms.for_upstream) {
    forwarded = plain_path ? plain_path->to_forward() : std::string(target.path);
    forwarded += target.query;
  }
  if (terms.for_upstream) {
    const std::string authority = with_port(destination.host(), destination.port);
    forwarded.insert(0, "http://" + authority.substr(0, authority.rfind(':')));
  }
  spell_head(request, terms, head, forwarded, inspects);
  return request;
}

}  // namespace ringfence
