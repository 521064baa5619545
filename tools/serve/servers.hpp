// The two ways in which clients reach `serve`. Each returns once every job has its record.
#pragma once

#include "tools/serve/service.hpp"

namespace ringfence {

/// One client, on stdin and stdout.
Status serve_streams(Service& service);
/// Whoever connects to `listener`, until an interrupt. Without one, just the peer of `connection`.
/// `epoll` is a new one that outlives the supervisor.
Status serve_sockets(Service& service, int listener, Fd connection, int epoll);

}  // namespace ringfence
