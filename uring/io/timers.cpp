#include "uring/io/timers.hpp"

#include <sys/timerfd.h>

#include "shim/posix/os.hpp"

namespace ringfence {

Timers::Timers(EventSource& source, Fd timer) : source_(source), timer_(std::move(timer)) {
  on_completion();
}

std::optional<Token> Timers::pop_due(Instant now) {
  const auto owner = paused_at_ ? std::nullopt : heap_.pop_due(now);
  if (!owner) return std::nullopt;
  return Token::unpack(*owner);
}

void Timers::set_paused(bool paused) {
  if (paused == paused_at_.has_value()) return;
  if (paused) {
    paused_at_ = clock_now();
  } else {
    heap_.postpone_all(clock_now() - *std::exchange(paused_at_, std::nullopt));
  }
}

void Timers::arm() {
  const auto earliest = heap_.earliest();
  // A timer that rings early costs one idle turn. Moving it for each job would cost a call each.
  if (paused_at_ || !earliest || (armed_for_ && *armed_for_ <= *earliest)) return;
  const itimerspec setting{{}, to_timespec(std::max(*earliest, Instant(1)))};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  armed_for_ = earliest;
}

void Timers::on_completion() {
  armed_for_.reset();
  source_.read(timer_.get(), {Token::Kind::timer, 0});
}

}  // namespace ringfence
