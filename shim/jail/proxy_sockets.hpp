// Routes a job's connections to the proxy. Both functions act on the current network namespace.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

inline constexpr int kLoopbackIndex = 1;

/// Routes every address to the loopback. Returns the netlink socket that it used. Keep that open:
/// once closed it would stay in the socket count for a while, and confuse `is_untouched`.
Fallible<Fd> route_all_to_loopback();

/// Returns the sockets in the order that `ProxyJobStart` describes. A raw socket
/// sees each SYN, except those to the job's own servers. A listener drops every SYN until the proxy
/// has allowed it and sent it again with `kAdmittedMark`.
Fallible<std::vector<Fd>> make_proxy_sockets(std::set<std::uint16_t> ports);

}  // namespace ringfence
