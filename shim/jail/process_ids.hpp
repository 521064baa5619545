#pragma once

#include <cstdint>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Chooses where a job's process ids begin. Programs name files after their id, so jobs that share
/// a directory must not all have the same one, even if they are of different supervisors.
class ProcessIds {
 public:
  /// `proc` is the sandbox's own /proc, and writable.
  static Fallible<ProcessIds> open(int proc);

  /// False on a kernel that does not let them be chosen.
  explicit operator bool() const { return static_cast<bool>(last_id_); }
  /// `new_pipe`, if it is not -1, was made for this job alone, and saves making one.
  Fallible<> choose_next(int new_pipe) const;

 private:
  Fd last_id_;
  std::uint64_t span_ = 1;
  std::uint64_t stride_ = 1;
};

}  // namespace ringfence
