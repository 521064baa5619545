#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <vector>

#include "core/wire/requests.hpp"

namespace ringfence {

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
  /// Polls `awaited`, and fails as `pause` does. This wait does not count against the timeout.
  Fallible<> await(std::span<pollfd> awaited, Duration max_wait);
  /// Returns `max_wait`, or the time left until the timeout if that is less.
  Duration within_time(Duration max_wait) const;
  /// A clock that stands still while the job is suspended, for the caller's own deadlines.
  Instant now() const;

  StopCause stop() const { return stop_; }
  Duration waited() const;
  /// The signal and resize requests that arrived during the wait.
  const std::vector<Request>& early() const { return early_; }

 private:
  void listen(std::optional<Duration> max_wait, std::span<pollfd> awaited = {});
  Fallible<> check_not_stopped();

  std::optional<Duration> timeout_;
  std::optional<Instant> began_;
  std::optional<Instant> frozen_at_;
  Duration frozen_for_{};
  Duration next_pause_ = std::chrono::microseconds(250);
  StopCause stop_ = StopCause::none;
  std::vector<Request> early_;
};

}  // namespace ringfence
