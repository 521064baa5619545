#pragma once

#include <cstdint>
#include <optional>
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
  /// Programs resolve every name beneath `localhost` to the loopback by themselves. So which one a
  /// connection is for shows only in its TLS server name or Host header.
  bool may_be_local_name = false;

  std::string host() const;
  Destination as_certain() const { return {name, address, port}; }
  /// The destination that a TLS server name or a Host header means. Empty if that is another host.
  std::optional<Destination> as_called(std::string_view claimed) const;
};

/// Whether this is a name beneath `localhost`, such as app.localhost.
inline bool is_local_name(std::string_view name) { return name.ends_with(".localhost"); }

struct PortRange {
  std::uint16_t first = 0;
  std::uint16_t last = 0;
};

/// One entry of `allow` or `deny`. A part that is empty matches anything.
struct EgressRule {
  static Result<EgressRule> parse(std::string_view text, bool is_deny = false);

  bool is_for_any_host() const { return names.empty() && blocks.empty(); }
  bool looks_at_requests() const { return !methods.empty() || !paths.empty(); }
  bool has_local_name() const;
  bool matches_port(std::uint16_t port) const;
  bool matches_host(const Destination& destination) const;
  /// To be safe, a deny rule needs either reading of the path to match, and an allow rule both.
  bool matches_request(std::string_view method, const UrlPath& path) const;

  std::string text;
  bool is_deny = false;
  std::vector<std::string> names;    ///< A label may be `*`.
  std::vector<AddressBlock> blocks;  ///< `localhost` adds 127.0.0.1 and ::1.
  std::vector<PortRange> ports;
  std::set<std::string, std::less<>> methods;
  std::vector<UrlPath> paths;
};

}  // namespace ringfence
