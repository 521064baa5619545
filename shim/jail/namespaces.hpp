#pragma once

#include <sys/types.h>

#include <cstdint>

#include "core/job/sandbox_spec.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// An IPC namespace that can tell whether a job has left anything in it.
class PrivateIpc {
 public:
  /// Moves this process into a new one.
  static Fallible<PrivateIpc> enter();

  bool is_untouched() const;
  /// The directory of POSIX message queues, which Landlock governs like any other; or -1.
  int queues() const { return queues_.get(); }

 private:
  Fd queues_;  // The namespace's POSIX message queues, mounted nowhere.
  off_t empty_size_ = 0;
};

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

/// A user namespace within this one, in which the caller's ids show as `ids`. `proc` is writable.
/// Call before seccomp forbids it.
Fallible<Fd> make_user_namespace(int proc, UserIds ids);

/// Safe between vfork and exec. False, with errno, on failure.
bool become_job_user(int user_namespace);

}  // namespace ringfence
