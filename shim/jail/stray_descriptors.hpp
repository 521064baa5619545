// A job can send descriptors over a Unix socket to that very socket, and exit. They stay open, with
// their locks, ports and terminals, until the kernel next collects such cycles, which may be never.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "core/support/instant.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

class StrayDescriptors {
 public:
  /// Watches this process's network namespace, where the sockets that exist now are no job's.
  /// `root` is the host's.
  static Fallible<StrayDescriptors> watch(int root);
  /// Has the kernel collect, and waits until it has, which takes a few clock ticks. False if
  /// something may still be open.
  static bool release_all(int root);

  /// Call the first before a job, and the second once its processes are gone.
  void note_start();
  bool release_if_any();
  /// Takes the sockets that exist now to be none of the next job's.
  void note_sockets() { known_ = list_sockets().value_or(Inodes()); }

 private:
  using Inodes = std::vector<std::uint64_t>;  // Sorted.

  static Fallible<StrayDescriptors> open(int root);
  std::uint64_t count_sockets() const;
  std::optional<Inodes> list_sockets();
  bool outlast_canaries();
  bool release(std::optional<Inodes> suspects);

  Fd statistics_;
  Fd unix_sockets_;
  Inodes canaries_;  // In the last listing.
  Inodes known_;
  Duration brief_{};  // A job that takes less does not repay a listing.
  Instant started_{};
  std::uint64_t sockets_at_start_ = 0;
};

}  // namespace ringfence
