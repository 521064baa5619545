// The half of a run that is in the caller's process. session.hpp shows both halves.
#pragma once

#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "ringfence/job.hpp"
#include "ringfence/result.hpp"
#include "tools/cli/command.hpp"

namespace ringfence {

/// Saves the terminal's modes, and restores them when destroyed. Init makes the terminal raw for a
/// job with `tty` and normally restores it, but cannot if it is killed.
class TerminalModes {
 public:
  TerminalModes() {
    if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) != 0) return;
    // In a background job, this stops us with SIGTTOU. Init, in its own session, is never stopped.
    tcdrain(STDIN_FILENO);
    tcgetattr(STDIN_FILENO, &modes_.emplace());
    // If the terminal is already raw, another job may have made it so, and will restore it.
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

/// Whether this process is in the terminal's foreground process group, which Ctrl-C reaches.
inline bool is_in_foreground() {
  return tcgetpgrp(0) == getpgrp() || tcgetpgrp(1) == getpgrp() || tcgetpgrp(2) == getpgrp();
}

/// The file that `--result` names. Open it before the job starts, since a job with a write grant
/// could put a symlink in its place.
class ResultFile {
 public:
  static Result<ResultFile> open(const std::string& path);
  /// `record` is JSON.
  Status save(const std::string& record) const;

 private:
  std::string path_;
  Fd file_;
  bool is_shared_ = false;  // Whether the file was inherited open for writing, as with `>>log`.
};

/// What a caller tells its session. `stalled` means that nobody is reading the job's output, and
/// `flowing` that reading has resumed.
enum class Control : std::uint8_t { ready, cancel, kill, freeze, thaw, stalled, flowing, resized };
inline constexpr std::array<std::string_view, 8> kControlNames{
    "ready", "cancel", "kill", "freeze", "thaw", "stalled", "flowing", "resized"};

/// The channel between a `Caller` and its `RunSession`.
class SessionLink {
 public:
  virtual ~SessionLink() = default;
  /// Begins the session, which may start the job at once.
  virtual Status begin() = 0;
  virtual Status send(Control control) = 0;
  /// Whether a third signal ends the wait for the job's record, because a server may have hung.
  virtual bool may_be_abandoned() const { return false; }
  /// Waits until the session sends events, `wake` is readable, or `max_wait` has passed. Returns
  /// the bytes that arrived, which may be none or end in the middle of a line.
  virtual Result<std::string> receive(int wake, std::optional<Duration> max_wait) = 0;
};

struct RunEnd {
  Ending ending;
  std::string record;  ///< As JSON. It is empty if no job was submitted.
  Words messages;      ///< Lines for stderr, to be printed with `say_all`.
};

/// Turns signals into controls for the session, looks after the terminal, and saves the record.
class Caller {
 public:
  /// For a person at a terminal. A signal that was ignored at start-up stays ignored.
  static Result<Caller> for_person();
  /// For a program that stops the job with these signals, and never sends one twice by mistake.
  static Result<Caller> for_program(const std::vector<int>& stop_signals);

  /// A signalfd, readable while a signal is pending. It is the `wake` of `SessionLink::receive`.
  int descriptor() const { return signal_fd_.get(); }
  /// Runs the session to its end. The signals stay blocked afterwards, so that a late signal cannot
  /// replace the job's exit status.
  Result<RunEnd> follow(SessionLink& link);

 private:
  Status pass_on_signal(SessionLink& link);
  Status obey(const std::string& line, SessionLink& link);
  Status prepare(const std::string& result_path, bool takes_terminal);
  Status follow_job_into_stop(SessionLink& link) const;

  sigset_t signals_{};
  Fd signal_fd_;
  Duration duplicate_time_{};
  std::optional<Duration> cancel_at_;
  bool has_killed_ = false;
  bool has_ended_ = false;
  std::optional<ResultFile> result_;
  std::unique_ptr<TerminalModes> modes_;
  RunEnd end_;
};

/// Writes each line to stderr, with "ringfence: " in front.
void say_all(const Words& lines);

}  // namespace ringfence
