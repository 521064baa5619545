#pragma once

#include <string>

#include <vector>

#include "core/job/sandbox_spec.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A network namespace with at most a loopback, which can tell whether a job has left anything in
/// it.
class PrivateNetwork {
 public:
  /// Moves this process into a new one. `root` is the host's. `owner` is a user namespace within
  /// this process's, or -1.
  static Fallible<PrivateNetwork> enter(int root, const SandboxSpec& spec, int owner);
  /// Whether any is left in the one that this process is in.
  static bool has_unix_sockets(int root);

  /// No socket of a job's remains and no packet has passed.
  bool is_untouched() const;
  /// For the proxy. Empty once they are taken.
  std::vector<Fd> take_proxy_sockets() { return std::exchange(proxy_sockets_, {}); }

 private:
  Fd sockets_;
  Fd traffic_;
  Fd flow_labels_;
  Fd router_;
  std::vector<Fd> proxy_sockets_;
  std::size_t own_sockets_ = 0;
  std::string no_traffic_;
};

}  // namespace ringfence
