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
  Fd file;           ///< What is run, so that replacing the file on disk changes nothing.
};

/// The one place that decides which shim to run. The order is in docs/shim.md.
Fallible<ShimCommand> find_shim(const Options& options);

/// It lies beside the shim that came with it.
Fallible<ShimCommand> find_proxy(const std::string& shim_path);

// The programs that a supervisor starts itself: launchers, and the proxy.

/// Returns its pidfd. It gets `socket` as `kChannelFd`, and a pidfd of ours as `kSupervisorFd`.
Fallible<Fd> start_helper(const ShimCommand& program, const std::vector<std::string>& words,
                          int socket, const std::vector<std::string>& environment);
/// Call once its pidfd is readable.
void reap_helper(const Fd& pidfd);

}  // namespace ringfence
