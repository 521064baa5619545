// A job can send descriptors over a Unix socket to that same socket, and exit. They stay open, with
// their locks, ports and terminals, until the kernel garbage-collects the cycle, which may be
// never. This class forces a collection if new Unix sockets remain after a job.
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
  /// Watches this process's network namespace. Sockets that exist now are not blamed on a job.
  /// `root` is the host's root directory.
  static Fallible<StrayDescriptors> watch(int root);
  /// Forces a collection and waits for it, which takes a few clock ticks. False if something may
  /// still be open.
  static bool release_all(int root);

  /// Call `note_start` before a job, and `release_if_any` once its processes are gone.
  void note_start();
  bool release_if_any();
  /// Records the sockets that exist now, so that they are not blamed on the next job.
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
  Inodes canaries_;  // The test sockets of inits that were in the last listing.
  Inodes known_;
  Duration
      brief_job_time_{};  // After a shorter job than this, listing sockets is not worth its cost.
  Instant started_{};
  std::uint64_t sockets_at_start_ = 0;
};

}  // namespace ringfence
