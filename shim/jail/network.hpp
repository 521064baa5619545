#pragma once

#include <string>

#include <vector>

#include "core/job/sandbox_spec.hpp"
#include "core/os/child_task.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "shim/mounts/generated_files.hpp"

namespace ringfence {

/// A network namespace that is being made. That takes as long as all of a sandbox's mounts, so
/// where a child must make it anyway, init goes on meanwhile.
class NewNetwork {
 public:
  /// `root` is the host's root directory. `owner` is a nested user namespace that is to own the
  /// network, or -1.
  static Fallible<NewNetwork> begin(int root, int owner);
  Fallible<> enter();

 private:
  NewNetwork(Fd made, std::optional<ChildTask> child)
      : made_(std::move(made)), child_(std::move(child)) {}
  Fd made_;
  std::optional<ChildTask> child_;
};

/// A network namespace with at most a loopback. It can tell whether a job left anything in it.
class PrivateNetwork {
 public:
  /// Moves this process into the new network namespace. `root` is the host's root directory.
  static Fallible<PrivateNetwork> enter(int root, const SandboxSpec& spec, NewNetwork fresh);
  /// Whether any Unix socket exists in this process's network namespace.
  static bool has_unix_sockets(int root);

  /// Whether no job's socket remains and no packet has been sent.
  bool is_untouched() const;
  /// Hands over the sockets that were made for the proxy. Later calls return none.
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

/// The host's /sys lists the host's interfaces. For a job with a private network that is granted
/// /sys, this lists only the loopback instead. `root` is the host's root directory.
Fallible<> hide_host_interfaces(View& view, GeneratedFiles& store, int root);

}  // namespace ringfence
