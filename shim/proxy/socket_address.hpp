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
  /// For IPv4, the result's first bytes hold a `sockaddr_in`.
  sockaddr_in6 raw() const;
  bool operator==(const SocketAddress&) const = default;
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 that the compiler compares with
  std::strong_ordering operator<=>(const SocketAddress&) const = default;
};

/// Whether anything in this process's network listens on a TCP port.
bool is_listened_on(std::uint16_t port);

/// A packet on a socket that reports destinations (IP_PKTINFO) and may send from any address.
struct Datagram {
  SocketAddress from;
  IpAddress to;
  std::string bytes;
};
/// Empty if no packet is waiting.
std::optional<Datagram> receive_datagram(int socket);
/// Errors are ignored: the job sees a lost packet, and tries again.
void send_datagram(int socket, const IpAddress& from, const SocketAddress& to, std::string bytes);

}  // namespace ringfence
