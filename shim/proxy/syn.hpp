#pragma once

#include "shim/proxy/socket_address.hpp"

namespace ringfence {

/// The first packet of a job's connection. It waits for an answer, so that `connect` succeeds only
/// where it would outside, and a refusal is a plain ECONNREFUSED.
struct Syn {
  /// From what a watcher has received.
  static std::optional<Syn> in(const Datagram& packet);

  /// Sends it again, and this time the listener hears it.
  void admit(int watcher) const;
  void refuse(int watcher) const;

  SocketAddress from;
  SocketAddress to;
  std::uint32_t sequence = 0;
  std::string header;  ///< Of TCP, with its options.
};

}  // namespace ringfence
