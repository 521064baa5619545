// The half of a run that is in the caller's process. session.hpp shows both halves.
#pragma once

#include <array>
#include <csignal>

#include "core/os/fd.hpp"
#include "ringfence/job.hpp"
#include "tools/cli/command.hpp"
#include "tools/run/result_file.hpp"
#include "tools/run/terminal_modes.hpp"

namespace ringfence {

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
