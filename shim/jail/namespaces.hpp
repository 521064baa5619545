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
  /// Moves this process into a new IPC namespace.
  static Fallible<PrivateIpc> enter();

  bool is_untouched() const;
  /// The directory of POSIX message queues, or -1. Landlock needs a rule for it, as for any other.
  int queues() const { return queues_.get(); }

 private:
  Fd queues_;  // The namespace's POSIX message queues, mounted nowhere.
  off_t empty_size_ = 0;
};

/// Chooses where a job's process ids begin. Programs name files after their pid, so jobs that share
/// a directory must not all get the same pid, even if different supervisors run them.
class ProcessIds {
 public:
  /// `proc` is the sandbox's own /proc, and writable.
  static Fallible<ProcessIds> open(int proc);

  /// False if the kernel does not let us choose process ids.
  explicit operator bool() const { return static_cast<bool>(last_id_); }
  /// `new_pipe` is a pipe that was created for this job alone. If it is -1, this creates one.
  Fallible<> choose_next(int new_pipe) const;

 private:
  Fd last_id_;
  std::uint64_t span_ = 1;
  std::uint64_t stride_ = 1;
};

/// Creates a nested user namespace in which the caller's ids appear as `ids`. `proc` must be
/// writable. Call this before the seccomp filter is installed, which forbids it.
Fallible<Fd> make_user_namespace(int proc, UserIds ids);

/// Whether RLIMIT_NPROC counts just the processes in that namespace, as it does from Linux 5.14.
bool counts_only_its_processes(int user_namespace);

/// Enters that namespace. Safe between vfork and exec. On failure, returns false and sets errno.
bool become_job_user(int user_namespace);

}  // namespace ringfence
