#pragma once

#include <poll.h>
#include <termios.h>

#include <optional>
#include <string>

#include "core/job/launch.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "core/support/instant.hpp"

namespace ringfence {

/// The pseudo-terminal for `tty`. This class forwards the input, and a `Relay` the output.
class JobTerminal {
 public:
  /// Borrows both descriptors. If `keys` is a terminal, it is raw from `open` until destruction.
  JobTerminal(int keys, int screen) : keys_(keys), screen_(screen) {}
  JobTerminal(const JobTerminal&) = delete;
  JobTerminal& operator=(const JobTerminal&) = delete;
  ~JobTerminal() { set_active(false); }

  Fallible<> open(Fd master, TerminalSize size);
  int master() const { return master_.get(); }
  int for_program() const { return slave_.get(); }

  /// Call `advance` when `interest` is ready, or when the time `due` has come.
  pollfd interest() const;
  std::optional<Instant> due() const { return master_ ? repeat_end_at_ : std::nullopt; }
  void advance();

  void resize(TerminalSize size) const;
  /// While inactive, no input is read and the caller's terminal has its original modes.
  void set_active(bool active);
  /// Stops forwarding input. Once the relay closes its copy of the master, the job gets SIGHUP.
  void close();

 private:
  void repeat_end();

  int keys_;
  int screen_;
  Fd own_keys_;  // `keys_` reopened as non-blocking.
  Fd master_;
  Fd slave_;
  std::optional<termios> callers_modes_;
  std::string typed_;
  std::optional<Instant> repeat_end_at_;  // When to send the next Ctrl-D, after EOF on `keys_`.
  bool is_active_ = false;
};

}  // namespace ringfence
