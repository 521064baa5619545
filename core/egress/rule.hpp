#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/egress/address.hpp"
#include "core/egress/url_path.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// Where a job wants to connect: to a host name, or directly to an IP address.
struct Destination {
  std::string name;  ///< As `canonical_name` gives it. Empty for an address.
  IpAddress address;
  std::uint16_t port = 0;

  std::string host() const;
  /// Whether a TLS server name or a Host header means this same host.
  bool is_called(std::string_view claimed) const;
};

/// One entry of `allow` or `deny`. A part that is empty matches anything.
struct EgressRule {
  static Result<EgressRule> parse(std::string_view text);

  bool is_for_any_host() const { return names.empty() && blocks.empty(); }
  bool looks_at_requests() const { return !methods.empty() || !paths.empty(); }
  bool matches_host(const Destination& destination) const;
  /// To be safe, a deny rule needs either reading of the path to match, and an allow rule both.
  bool matches_request(std::string_view method, const UrlPath& path, bool is_deny) const;

  std::string text;
  std::vector<std::string> names;    ///< A label may be `*`.
  std::vector<AddressBlock> blocks;  ///< `localhost` adds 127.0.0.1 and ::1.
  std::set<std::uint16_t> ports;
  std::set<std::string, std::less<>> methods;
  std::vector<UrlPath> paths;
};

}  // namespace ringfence
