// The shim's end of its socket to the supervisor.
#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <vector>

#include "core/os/fd.hpp"
#include "core/wire/frames.hpp"
#include "core/wire/protocol.hpp"
#include "core/wire/requests.hpp"

namespace ringfence {

struct Received {
  Request request;
  std::vector<Fd> fds;
  std::optional<Fault> error;  ///< The request arrived, but not whole.
};

/// Waits for one request. Empty once the supervisor is gone.
std::optional<Received> receive_request();

Fallible<> send_frame(const Frame& frame, std::span<const int> fds = {});
Frame failure_frame(Fault error, std::uint64_t sandbox = 0);

/// What every wait in the shim includes: a request, then the supervisor's death. Its death does
/// not close the socket if a process that it forked holds a copy.
inline constexpr pollfd kRequestPoll{kChannelFd, POLLIN, 0};
inline constexpr pollfd kSupervisorPoll{kSupervisorFd, POLLIN, 0};

}  // namespace ringfence
