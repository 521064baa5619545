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

/// Handles init's waits before the program starts, such as for the other end of a named pipe. It
/// obeys stop and suspend requests, and limits the total wait to the job's `timeout`.
class StartWait {
 public:
  explicit StartWait(std::optional<Duration> timeout) : timeout_(timeout) {}

  /// Starts counting the wait at `since`, unless it has begun already.
  void begin_at(Instant since);
  /// Sleeps briefly, and longer at each call, but wakes early if `awaited` is ready. It fails if
  /// the job must no longer start, and `stop` then says why.
  Fallible<> pause(pollfd awaited = {-1, 0, 0});
  /// Returns `max_wait`, or the time left until the timeout if that is less.
  Duration within_time(Duration max_wait) const;

  StopCause stop() const { return stop_; }
  Duration waited() const;
  /// The signal and resize requests that arrived during the wait.
  const std::vector<Request>& early() const { return early_; }

 private:
  void listen(std::optional<Duration> max_wait, pollfd awaited = {-1, 0, 0});

  std::optional<Duration> timeout_;
  std::optional<Instant> began_;
  std::optional<Instant> frozen_at_;
  Duration frozen_for_{};
  Duration next_pause_ = std::chrono::microseconds(250);
  StopCause stop_ = StopCause::none;
  std::vector<Request> early_;
};

}  // namespace ringfence
