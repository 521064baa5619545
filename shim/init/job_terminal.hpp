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

/// `tty`: a pseudo-terminal, and the keys on their way to it. A `Relay` carries what it shows.
class JobTerminal {
 public:
  /// Both are borrowed. If `keys` is a terminal, it is raw from `open` on, until this is gone.
  JobTerminal(int keys, int screen) : keys_(keys), screen_(screen) {}
  JobTerminal(const JobTerminal&) = delete;
  JobTerminal& operator=(const JobTerminal&) = delete;
  ~JobTerminal() { set_active(false); }

  Fallible<> open(Fd master, TerminalSize size);
  int master() const { return master_.get(); }
  int for_program() const { return slave_.get(); }

  /// What `advance` waits for; and when it is due even without that.
  pollfd interest() const;
  std::optional<Instant> due() const { return master_ ? repeat_end_at_ : std::nullopt; }
  void advance();

  void resize(TerminalSize size) const;
  /// While it is not, the caller has its terminal back.
  void set_active(bool active);
  /// No more keys are taken. Once the master's other copy is closed too, the job gets SIGHUP.
  void close();

 private:
  void repeat_end();

  int keys_;
  int screen_;
  Fd own_keys_;  // The same terminal, but non-blocking.
  Fd master_;
  Fd slave_;
  std::optional<termios> callers_modes_;
  std::string typed_;
  std::optional<Instant> repeat_end_at_;  // Once the keys have ended.
  bool is_active_ = false;
};

}  // namespace ringfence
