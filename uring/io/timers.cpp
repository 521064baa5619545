#include "uring/io/timers.hpp"

#include <sys/timerfd.h>

#include "core/os/os.hpp"

namespace ringfence {

Timers::Timers(EventSource& source, Fd timerfd) : source_(source), timerfd_(std::move(timerfd)) {
  await_expiry();
}

Timers::~Timers() {
  assert(handlers_.empty());
  expiry_.abandon();
}

void Timers::await_expiry() {
  armed_for_.reset();
  source_.read(expiry_, timerfd_.get(), [this](const Completion&) { await_expiry(); });
}

void Timers::fire_due() {
  const Instant now = clock_now();
  while (const auto id = paused_at_ ? std::nullopt : heap_.pop_due(now)) {
    handlers_.extract(*id).mapped()();
  }
}

void Timers::set_paused(bool paused) {
  if (paused == paused_at_.has_value()) return;
  if (paused) {
    paused_at_ = clock_now();
  } else {
    resumed_at_ = clock_now();
    const Duration pause = resumed_at_ - *std::exchange(paused_at_, std::nullopt);
    time_paused_ += pause;
    heap_.postpone_all(pause);
  }
}

void Timers::arm() {
  const auto earliest = heap_.earliest();
  // Leave an early timerfd alone: that costs one idle iteration, not a system call for each job.
  if (paused_at_ || !earliest || (armed_for_ && *armed_for_ <= *earliest)) return;
  const itimerspec setting{{}, to_timespec(std::max(*earliest, Instant(1)))};
  timerfd_settime(timerfd_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  armed_for_ = earliest;
}

void Timer::set(Instant when, std::function<void()> handler) {
  timers_.heap_.set(id_, when);
  timers_.handlers_[id_] = std::move(handler);
}

void Timer::cancel() {
  timers_.heap_.erase(id_);
  timers_.handlers_.erase(id_);
}

}  // namespace ringfence
