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

/// `--result`. Open it before the job starts, since one with a write grant could put a symlink in
/// its place.
class ResultFile {
 public:
  static Result<ResultFile> open(const std::string& path);
  /// `record` is JSON.
  Status save(const std::string& record) const;

 private:
  std::string path_;
  Fd file_;
  bool is_shared_ = false;  // With our own output.
};

/// What a caller tells its session. `stalled` says that nobody reads the job's output.
enum class Control : std::uint8_t { ready, cancel, kill, freeze, thaw, stalled, flowing, resized };
inline constexpr std::array<std::string_view, 8> kControlNames{
    "ready", "cancel", "kill", "freeze", "thaw", "stalled", "flowing", "resized"};

/// A caller's way to its session.
class SessionLink {
 public:
  virtual ~SessionLink() = default;
  /// Begins the session, which may start the job at once.
  virtual Status begin() = 0;
  virtual Status send(Control control) = 0;
  /// Waits for the session, for `wake` to be readable, or for `patience`. Returns the bytes of
  /// events that came, if any.
  virtual Result<std::string> receive(int wake, std::optional<Duration> patience) = 0;
};

struct RunEnd {
  Ending ending;
  std::string record;  ///< As JSON. It is empty if no job was submitted.
  Words messages;      ///< For `say_all`.
};

/// Passes signals on to the job, looks after the terminal, and saves the record.
class Caller {
 public:
  /// For a person at a terminal. A signal that was ignored at start-up stays ignored.
  static Result<Caller> for_person();
  /// For a program that stops the job with these signals, and never sends one twice by mistake.
  static Result<Caller> for_program(const std::vector<int>& stop_signals);

  /// It is readable while a signal waits. `SessionLink::receive` gets it as `wake`.
  int descriptor() const { return signal_fd_.get(); }
  /// Runs the session to its end. The signals stay blocked, so that none can replace the status.
  Result<RunEnd> follow(SessionLink& link);

 private:
  Status pass_on_signal(SessionLink& link);
  Status obey(const std::string& line, SessionLink& link);
  Status prepare(const std::string& result_path, bool takes_terminal);
  Status follow_job_into_stop(SessionLink& link) const;

  sigset_t signals_{};
  Fd signal_fd_;
  Duration echo_time_{};
  std::optional<Duration> cancel_at_;
  bool has_killed_ = false;
  bool has_ended_ = false;
  std::optional<ResultFile> result_;
  std::unique_ptr<TerminalModes> modes_;
  RunEnd end_;
};

/// Writes each line to stderr, after Ringfence's name.
void say_all(const Words& lines);

}  // namespace ringfence
