// Short-lived child processes, for steps that must not change this process or hold it up.
#pragma once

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
  /// Takes over a child that was started in another way.
  explicit ChildTask(Fd pidfd) : pidfd_(std::move(pidfd)) {}
  ChildTask(ChildTask&&) noexcept = default;
  ChildTask& operator=(ChildTask&&) = delete;
  ~ChildTask() { (void)finish(); }

  /// `has_ended` and `await_end` also work in a fork of the parent.
  bool has_ended() const;
  void await_end() const;
  Fallible<std::string> proc_directory() const;
  /// Reaps the child, and returns what its function did, or EINTR if it was killed.
  int finish();

 private:
  Fd pidfd_;
};

/// For a child that shares its parent's descriptors: opens the child's namespace of this `kind`,
/// such as "net", under the number `slot`. `root` holds /proc. Returns 0 or an errno.
int hand_over_namespace(int root, const std::string& kind, int slot);

}  // namespace ringfence
