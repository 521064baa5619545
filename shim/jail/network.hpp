#pragma once

#include <string>

#include "core/support/fault.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// A network namespace with a loopback, which can tell whether a job has left anything in it.
class PrivateNetwork {
 public:
  /// Moves this process into a new one. `root` is the host's.
  static Fallible<PrivateNetwork> enter(int root);

  /// No socket remains and no packet has passed.
  bool is_untouched() const;

 private:
  Fd sockets_;
  Fd traffic_;
  Fd flow_labels_;
  std::string no_traffic_;
};

}  // namespace ringfence
