// A job can send descriptors over a Unix socket to that very socket, and exit. They stay open, with
// their locks, ports and terminals, until the kernel next collects such cycles, which may be never.
#pragma once

#include <cstdint>

#include "shim/posix/packet.hpp"

namespace ringfence {

class StrayDescriptors {
 public:
  /// Watches this process's network namespace. `root` is the host's.
  static Fallible<StrayDescriptors> watch(int root);

  /// For a namespace that others use too. Call the first before a job, and the second once its
  /// processes are gone. False if what it left may still be open.
  void note_start() { sockets_at_start_ = count_sockets(); }
  bool release_if_any() const;

  /// Has the kernel collect, and waits until it has. It takes a few clock ticks.
  bool release() const;

 private:
  std::uint64_t count_sockets() const;
  bool any_in_flight() const;

  Fd statistics_;
  SocketPair probe_;
  std::uint64_t sockets_at_start_ = 0;
};

}  // namespace ringfence
