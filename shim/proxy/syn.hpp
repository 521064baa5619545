#pragma once

#include "shim/proxy/socket_address.hpp"

namespace ringfence {

/// The first packet of a job's TCP connection. A socket filter keeps it from the listening socket,
/// and a raw socket gives it to the proxy. So `connect` succeeds only where it
/// would outside the sandbox, and a refusal is a plain ECONNREFUSED.
struct Syn {
  /// Parses a packet that the raw socket received.
  static std::optional<Syn> in(const Datagram& packet);

  /// Sends the SYN again, with a mark that lets it through to the listening socket.
  void admit(int raw_socket) const;
  void refuse(int raw_socket) const;

  /// The raw socket also gets the kernel's answer to a SYN for a closed port of the job's loopback.
  /// That is no SYN, and comes `from` that port.
  bool is_reset() const;

  SocketAddress from;
  SocketAddress to;
  std::uint32_t sequence = 0;
  std::string header;  ///< The TCP header, with its options.
};

}  // namespace ringfence
