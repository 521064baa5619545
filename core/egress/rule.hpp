#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/egress/address.hpp"
#include "core/egress/url_path.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// Where a job wants to connect: to a name, or to an address that it gave itself.
struct Destination {
  std::string name;  ///< Canonical. Empty for an address.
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
  /// `is_deny` chooses the safe side: one reading of the path is enough.
  bool matches_request(std::string_view method, const UrlPath& path, bool is_deny) const;

  std::string text;
  std::vector<std::string> names;    ///< A label may be `*`.
  std::vector<AddressBlock> blocks;  ///< `localhost` is its two addresses.
  std::set<std::uint16_t> ports;
  std::set<std::string, std::less<>> methods;
  std::vector<UrlPath> paths;
};

}  // namespace ringfence
