#pragma once

#include <poll.h>

#include <optional>
#include <vector>

#include "core/record/report.hpp"
#include "core/wire/requests.hpp"

namespace ringfence {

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
