#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>

#include "core/egress/address.hpp"

namespace ringfence {

struct SocketAddress {
  IpAddress address;
  std::uint16_t port = 0;

  /// `raw` is IPv4 or IPv6.
  static SocketAddress of(const sockaddr& raw);
  static SocketAddress of(const sockaddr_in6& room);
  static std::optional<SocketAddress> own(int socket);
  /// An IPv4 one lies at its start.
  sockaddr_in6 raw() const;
  bool operator==(const SocketAddress&) const = default;
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 that the compiler compares with
  std::strong_ordering operator<=>(const SocketAddress&) const = default;
};

/// On a socket that tells each packet's destination, and may send from any address.
struct Datagram {
  SocketAddress from;
  IpAddress to;
  std::string bytes;
};
/// Empty if none waits.
std::optional<Datagram> receive_datagram(int socket);
/// One that cannot be sent is as one that is lost, and the job tries again.
void send_datagram(int socket, const IpAddress& from, const SocketAddress& to, std::string bytes);

}  // namespace ringfence
