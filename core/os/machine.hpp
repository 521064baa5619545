// Describes the machine, for those who publish what was measured on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/instant.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// Notices when the machine swaps, and when heat or a cgroup's quota throttles its CPUs.
class MachineWatch {
 public:
  /// `root` is the directory that holds proc, sys and etc.
  explicit MachineWatch(const std::string& root = "/");

  /// Reads the kernel's counters, unless that was done a moment ago.
  void look(Instant now);
  /// The machine, with what `look` has noticed after `since`.
  Machine describe(Instant since) const;

 private:
  struct Counters {
    std::uint64_t swapped = 0;
    std::uint64_t throttled = 0;
  };

  std::string text_of(const std::string& path) const;
  Counters read_counters() const;

  Fd root_;
  Machine machine_;
  std::vector<std::string> heat_files_;
  std::vector<std::string> quota_files_;
  Counters counters_;
  Instant look_at_{};
  Instant swapped_at_ = Instant::min();
  Instant throttled_at_ = Instant::min();
};

}  // namespace ringfence
