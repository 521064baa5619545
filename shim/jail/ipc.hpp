#pragma once

#include <sys/types.h>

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

}  // namespace ringfence
