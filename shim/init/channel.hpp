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

/// Every wait of init's before the program runs, such as for a named pipe's other end. It heeds
/// stops and freezes, and in all lasts no longer than the job's `timeout`.
class StartWait {
 public:
  explicit StartWait(std::optional<Duration> timeout) : timeout_(timeout) {}

  /// Counts the wait from here, unless it has begun already.
  void begin_at(Instant since);
  /// Gives whatever is awaited a little time, and more at each call. It fails if the job is not
  /// to start after all; `stop` then says why.
  /// The pause ends early if `awaited` is ready.
  Fallible<> pause(pollfd awaited = {-1, 0, 0});
  /// `patience`, or less if the time is up before that.
  Duration within_time(Duration patience) const;

  StopCause stop() const { return stop_; }
  Duration waited() const;
  /// The signals and resizes that came meanwhile.
  const std::vector<Request>& early() const { return early_; }

 private:
  void listen(std::optional<Duration> patience, pollfd awaited = {-1, 0, 0});

  std::optional<Duration> timeout_;
  std::optional<Instant> began_;
  std::optional<Instant> frozen_at_;
  Duration frozen_for_{};
  Duration next_pause_ = std::chrono::microseconds(250);
  StopCause stop_ = StopCause::none;
  std::vector<Request> early_;
};

}  // namespace ringfence
