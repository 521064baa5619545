#pragma once

#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

struct ShimCommand {
  enum class Role : unsigned char { own_file, self_exec };

  Role role = Role::own_file;
  std::string path;  ///< For messages.
  Fd file;           ///< This is what is executed, so replacing the file on disk has no effect.
};

/// The one place that decides which shim to run. The order is in docs/shim.md.
Fallible<ShimCommand> find_shim(const Options& options);

/// Finds `ringfence-proxy` in the shim's directory, so that both come from one installation.
Fallible<ShimCommand> find_proxy(const std::string& shim_path);

// The programs that a supervisor starts itself: launchers, and the proxy.

/// Starts the program and returns its pidfd. The program gets `socket` as `kChannelFd`, and a pidfd
/// of this process as `kSupervisorFd`.
Fallible<Fd> start_helper(const ShimCommand& program, const std::vector<std::string>& words,
                          int socket, const std::vector<std::string>& environment);
/// Call once `pidfd` is readable.
void reap_helper(const Fd& pidfd);

}  // namespace ringfence
