#include "shim/init/job_terminal.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <climits>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Fallible<> JobTerminal::open(Fd master, TerminalSize size) {
  master_ = std::move(master);
  const int unlocked = 0;
  RF_CHECK(checked(ioctl(master_.get(), TIOCSPTLCK, &unlocked), Stage::streams, "open a terminal"));
  slave_ = RF_TRY(checked_fd(ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                             Stage::streams, "open a terminal"));
  if (termios modes{}; tcgetattr(keys_, &modes) == 0) {
    // Reopen the terminal as non-blocking, since another reader may take a key between `poll` and
    // `read`. A pty master cannot be reopened: that would create a new terminal.
    if (int number = 0; ioctl(keys_, TIOCGPTN, &number) != 0)
      own_keys_.reset(::open(fd_path(keys_).c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    // Leave a raw terminal alone: another job may have made it raw, and will restore it.
    if ((modes.c_lflag & (ICANON | ISIG)) != 0) {
      callers_modes_ = modes;
      tcsetattr(slave_.get(), TCSANOW, &modes);
    }
  }
  resize({24, 80});
  resize(size);
  set_active(true);
  return Ok{};
}

void JobTerminal::resize(TerminalSize size) const {
  winsize wanted{size.rows, size.columns, 0, 0};
  for (const int callers : {screen_, keys_}) {
    if (wanted.ws_row == 0) ioctl(callers, TIOCGWINSZ, &wanted);
  }
  if (wanted.ws_row > 0) ioctl(master_.get(), TIOCSWINSZ, &wanted);
}

void JobTerminal::set_active(bool active) {
  if (std::exchange(is_active_, active) == active || !callers_modes_) return;
  termios modes = *callers_modes_;
  if (active) cfmakeraw(&modes);
  // If the output is redirected, another program writes to the terminal, so keep its output modes.
  if (isatty(screen_) == 0) modes.c_oflag = callers_modes_->c_oflag;
  tcsetattr(keys_, TCSANOW, &modes);
}

void JobTerminal::close() {
  master_.reset();
  slave_.reset();
}

pollfd JobTerminal::interest() const {
  if (!typed_.empty()) return {master_.get(), POLLOUT, 0};
  return {master_ && is_active_ && !repeat_end_at_ ? keys_ : -1, POLLIN, 0};
}

void JobTerminal::advance() {
  if (!master_) return;
  if (repeat_end_at_) return repeat_end();
  if (typed_.empty()) {
    typed_.resize(PIPE_BUF);
    const ssize_t count = read(own_keys_ ? own_keys_.get() : keys_, typed_.data(), typed_.size());
    const bool has_ended = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
    typed_.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (has_ended) return repeat_end();
  }
  const ssize_t written = write(master_.get(), typed_.data(), typed_.size());
  if (written > 0) typed_.erase(0, static_cast<std::size_t>(written));
  if (written < 0 && errno != EAGAIN) typed_.clear();
}

/// Repeats Ctrl-D, since a terminal has no permanent EOF and loses a Ctrl-D if its mode changes.
void JobTerminal::repeat_end() {
  repeat_end_at_ = clock_now() + std::chrono::milliseconds(50);
  if (termios modes{}; !wait_for(slave_.get(), POLLIN, Duration::zero()) &&
                       tcgetattr(slave_.get(), &modes) == 0 && modes.c_cc[VEOF] != _POSIX_VDISABLE)
    (void)!write(master_.get(), &modes.c_cc[VEOF], 1);
}

}  // namespace ringfence
