#pragma once

#include <termios.h>
#include <unistd.h>

#include <optional>

namespace ringfence {

/// Init makes the caller's terminal raw for a job with `tty`, and restores it. This does so too, in
/// case init is killed.
class TerminalModes {
 public:
  TerminalModes() {
    if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) != 0) return;
    // In the background this stops us, as init's calls from its own session would not.
    tcdrain(STDIN_FILENO);
    tcgetattr(STDIN_FILENO, &modes_.emplace());
    // One that is raw already may be so for another job, which will restore it.
    if ((modes_->c_lflag & (ICANON | ISIG)) == 0) modes_.reset();
  }
  TerminalModes(const TerminalModes&) = delete;
  TerminalModes& operator=(const TerminalModes&) = delete;
  ~TerminalModes() {
    const pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (modes_ && (foreground < 0 || foreground == getpgrp()))
      tcsetattr(STDIN_FILENO, TCSANOW, &*modes_);
  }

 private:
  std::optional<termios> modes_;
};

/// Whether a key on the caller's terminal would reach this process.
inline bool is_in_foreground() {
  return tcgetpgrp(0) == getpgrp() || tcgetpgrp(1) == getpgrp() || tcgetpgrp(2) == getpgrp();
}

}  // namespace ringfence
