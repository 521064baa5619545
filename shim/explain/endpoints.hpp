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

/// From the bytes of a `sockaddr`. Empty for another family, or for one that names nothing.
std::optional<Endpoint> parse_endpoint(std::string_view bytes);

/// `table` is the text of /proc/net/tcp, udp or their IPv6 forms.
bool has_listener_on(std::string_view table, std::uint16_t port);

}  // namespace ringfence
