#pragma once

#include <string>

#include "core/support/fault.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// A network namespace with at most a loopback, which can tell whether a job has left anything in
/// it.
class PrivateNetwork {
 public:
  /// Moves this process into a new one. `root` is the host's. `owner` is a user namespace within
  /// this process's, or -1.
  static Fallible<PrivateNetwork> enter(int root, bool has_loopback, int owner);
  /// Whether any is left in the one that this process is in.
  static bool has_unix_sockets(int root);

  /// No socket remains and no packet has passed.
  bool is_untouched() const;

 private:
  Fd sockets_;
  Fd traffic_;
  Fd flow_labels_;
  std::string no_traffic_;
};

}  // namespace ringfence
