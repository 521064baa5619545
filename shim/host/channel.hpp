// The shim's end of its socket to the supervisor.
#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <vector>

#include "core/os/fd.hpp"
#include "core/record/report.hpp"
#include "core/wire/frames.hpp"
#include "core/wire/protocol.hpp"
#include "core/wire/requests.hpp"

namespace ringfence {

struct Received {
  Request request;
  std::vector<Fd> fds;
  std::optional<Fault> error;  ///< Set if the request's descriptors were lost.
};

/// Reads a request once the socket is readable. Empty if the supervisor is gone.
std::optional<Received> receive_request();
/// Waits for one request. Empty once the supervisor is gone.
std::optional<Received> await_request();

Fallible<> send_frame(const Frame& frame, std::span<const int> fds = {});
Frame failure_frame(Fault error, std::uint64_t sandbox = 0);

/// Every wait in the shim polls for a request and for the supervisor's death. The death needs a
/// pidfd, since the socket stays open if a process that the supervisor forked holds a copy.
inline constexpr pollfd kRequestPoll{kChannelFd, POLLIN, 0};
inline constexpr pollfd kSupervisorPoll{kSupervisorFd, POLLIN, 0};

}  // namespace ringfence
