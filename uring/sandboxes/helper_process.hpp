// The programs that a supervisor starts itself: launchers, and the proxy.
#pragma once

#include <string>
#include <vector>

#include "uring/sandboxes/shim_lookup.hpp"

namespace ringfence {

/// Returns its pidfd. It gets `socket` as `kChannelFd`, and a pidfd of ours as `kSupervisorFd`.
Fallible<Fd> start_helper(const ShimCommand& program, const std::vector<std::string>& words,
                          int socket, const std::vector<std::string>& environment);
/// Call once its pidfd is readable.
void reap_helper(const Fd& pidfd);

}  // namespace ringfence
