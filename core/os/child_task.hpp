// Short-lived child processes, for steps that must not change this process or hold it up.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Runs a function in a forked child, beside its parent. The destructor waits for the child.
class ChildTask {
 public:
  /// `flags` are added to those of a fork. `work` returns 0 or an errno.
  static Fallible<ChildTask> start(unsigned long flags, const std::function<int()>& work);
  ChildTask(ChildTask&&) noexcept = default;
  ChildTask& operator=(ChildTask&&) = delete;
  ~ChildTask() { (void)finish(); }

  /// These two also work in a fork of the parent.
  bool has_ended() const;
  void await_end() const;
  Fallible<std::string> proc_directory() const;
  /// Reaps the child, and returns what its function did, or EINTR if it was killed.
  int finish();

 private:
  explicit ChildTask(Fd pidfd) : pidfd_(std::move(pidfd)) {}
  Fd pidfd_;
};

/// A child that shares this process's memory, which makes it three times cheaper than a fork. Its
/// function may only make system calls, and must not even set errno.
class SharedMemoryChild {
 public:
  using Work = int (*)(void*);
  SharedMemoryChild(int flags, Work work, void* argument);
  SharedMemoryChild(const SharedMemoryChild&) = delete;
  SharedMemoryChild& operator=(const SharedMemoryChild&) = delete;
  /// Reaps the child.
  ~SharedMemoryChild();

  /// The child's directory in /proc, or why it could not be started.
  Fallible<std::string> proc_directory() const;

 private:
  alignas(16) std::array<char, 32U << 10U> stack_;
  Fd pidfd_;
  int code_ = 0;
};

}  // namespace ringfence
