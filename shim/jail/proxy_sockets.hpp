// What makes a job's network lead to the proxy. Both act on the network that this process is in.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Makes every address the loopback's. Returns the socket that did it, which would still be counted
/// for a while if it were closed.
Fallible<Fd> route_all_to_loopback();

/// In the order that `ProxyJobStart` gives. A watcher sees each attempt to connect, but for those
/// to the job's own servers. A listener hears only of those that the proxy sends again with its
/// mark.
Fallible<std::vector<Fd>> make_proxy_sockets(const std::set<std::uint16_t>& ports);

}  // namespace ringfence
