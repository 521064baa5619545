// The addresses that a job connects to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ringfence {

struct Endpoint {
  enum class Kind : std::uint8_t { remote, loopback, path, abstract };
  Kind kind = Kind::remote;
  std::string name;  ///< ADDRESS:PORT, a path, or @NAME.
  std::uint16_t port = 0;
};

/// Parses a `sockaddr`. Empty if it names nothing, or is not IPv4, IPv6 or Unix.
std::optional<Endpoint> parse_endpoint(std::string_view bytes);

/// Whether a socket listens on `port`. `table` is the text of /proc/net/tcp, tcp6, udp or udp6.
bool has_listener_on(std::string_view table, std::uint16_t port);

}  // namespace ringfence
