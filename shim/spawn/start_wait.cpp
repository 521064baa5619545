#include "shim/spawn/start_wait.hpp"

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/host/channel.hpp"

namespace ringfence {

constexpr Duration kLongestPause = std::chrono::milliseconds(20);
constexpr std::size_t kMostEarlyRequests = 64;

void StartWait::begin_at(Instant since) {
  if (!began_) began_ = since;
}

Instant StartWait::now() const { return clock_now() - frozen_for_; }

Duration StartWait::waited() const { return began_ ? clock_now() - *began_ : Duration::zero(); }

Duration StartWait::within_time(Duration max_wait) const {
  if (!timeout_) return max_wait;
  return std::clamp(*timeout_ + frozen_for_ - waited(), Duration::zero(), max_wait);
}

Fallible<> StartWait::pause(pollfd awaited) {
  begin_at(clock_now());
  listen(within_time(awaited.fd < 0 ? next_pause_ : kLongestPause), {&awaited, 1});
  RF_CHECK(check_not_stopped());
  next_pause_ = std::min(2 * next_pause_, kLongestPause);
  if (within_time(next_pause_) == Duration::zero()) stop_ = StopCause::deadline;
  return check_not_stopped();
}

Fallible<> StartWait::await(std::span<pollfd> awaited, Duration max_wait) {
  listen(max_wait, awaited);
  return check_not_stopped();
}

/// Waits while the job is suspended.
Fallible<> StartWait::check_not_stopped() {
  while (frozen_at_ && stop_ == StopCause::none) listen(std::nullopt);
  if (stop_ == StopCause::none) return Ok{};
  return Fault{Stage::spawn, ECANCELED, "stopped before it started"};
}

void StartWait::listen(std::optional<Duration> max_wait, std::span<pollfd> awaited) {
  std::vector fds{kRequestPoll, kSupervisorPoll};
  fds.insert(fds.end(), awaited.begin(), awaited.end());
  wait_or_exit(fds, max_wait);
  std::ranges::copy(std::span(fds).subspan(2), awaited.begin());
  if ((fds[0].revents | fds[1].revents) == 0) return;
  const auto received = fds[1].revents == 0 ? receive_request() : std::nullopt;
  if (!received) {
    stop_ = StopCause::cancel;  // The supervisor is gone.
  } else if (const auto* request = std::get_if<Stop>(&received->request)) {
    stop_ = request->cause;
  } else if (const auto* change = std::get_if<Suspend>(&received->request)) {
    if (frozen_at_) frozen_for_ += clock_now() - *frozen_at_;
    frozen_at_ = change->suspended ? std::optional(clock_now()) : std::nullopt;
  } else if (early_.size() < kMostEarlyRequests) {
    early_.push_back(received->request);
  }
}

}  // namespace ringfence
