#pragma once

#include <sys/resource.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "core/os/open_files.hpp"
#include "core/os/process_tree.hpp"
#include "core/wire/requests.hpp"
#include "shim/explain/call_trap.hpp"
#include "shim/init/streams.hpp"
#include "shim/limits/job_limits.hpp"
#include "shim/spawn/spawn.hpp"

namespace ringfence {

// The state machine of a running job. `phase_after` holds its transitions.

enum class WatchPhase : std::uint8_t {
  running,    ///< The main process lives, and no stop has reached it.
  stopping,   ///< The job was told to stop, and its processes have the grace period to exit.
  leftovers,  ///< The main process ended by itself, and the others have the grace period.
  killing,    ///< Init kills the remaining processes until none is left.
  draining,   ///< No process is left, but their output may not all have been passed on.
};

enum class WatchEvent : std::uint8_t {
  main_ended,
  stopped,    ///< A stop has reached the main process.
  must_kill,  ///< The grace is over, a limit was passed, or the supervisor is gone.
  all_ended,
};

constexpr WatchPhase phase_after(WatchPhase phase, WatchEvent event) {
  using enum WatchPhase;
  // clang-format off
  constexpr std::array<std::array<WatchPhase, 4>, 5> kNext{{
      //               main_ended  stopped    must_kill  all_ended
      /* running   */ {leftovers,  stopping,  killing,   draining},
      /* stopping  */ {stopping,   stopping,  killing,   draining},
      /* leftovers */ {leftovers,  leftovers, killing,   draining},
      /* killing   */ {killing,    killing,   killing,   draining},
      /* draining  */ {draining,   draining,  draining,  draining},
  }};
  // clang-format on
  return kNext.at(static_cast<std::size_t>(phase)).at(static_cast<std::size_t>(event));
}

/// Follows a running job until all its processes are gone. Only this class sees both the program's
/// exit and a stop request, so it decides which came first.
class JobWatch {
 public:
  /// `signals` is a signalfd that receives SIGCHLD.
  JobWatch(const ProcessTree& tree, int signals, Spawned main, JobStreams& streams,
           JobLimits& limits, std::optional<std::uint64_t> file_size, Report& report);

  /// Tells the supervisor when SIGTSTP stops the program. For a program on the caller's terminal.
  void tell_of_stops() { tells_of_stops_ = true; }
  /// By default, processes that outlive the main process are killed at once, and not counted.
  void wait_for_leftovers(Duration grace) { grace_ = grace; }
  /// The job is killed if `call` returns false.
  void call_on_sigio(std::function<bool()> call) { on_sigio_ = std::move(call); }
  void call_every_second(std::function<void()> tick);
  /// `answer` is called for each system call that the trap holds up.
  void serve(CallTrap& trap, std::function<void(const seccomp_notif&)> answer) {
    trap_ = &trap;
    answer_ = std::move(answer);
  }
  void obey(const Request& request);
  void run();
  bool supervisor_is_gone() const { return supervisor_gone_; }
  /// Whether SIGHUP killed a process on the job's terminal. The kernel sends it when the main
  /// process ends, so that process got no grace period.
  bool hung_up_on_a_process() const { return hung_up_on_a_process_; }
  bool saw_file_size_signal() const { return saw_file_size_signal_; }
  /// The files that leftover processes were writing when they were killed.
  const FilesBeingWritten& cut_short() const { return cut_short_; }

 private:
  void note(WatchEvent event);
  void count_leftovers();
  void lose_supervisor();
  void pass_last_output();
  void wait_once();
  std::optional<Duration> max_wait() const;
  void read_signals();
  void read_request();
  void stop(const Stop& request);
  void suspend(bool suspended);
  void resize(TerminalSize size);
  void check_limits();
  pid_t look_at_next_end();
  void reap();
  void look_for_stop() const;
  void account(pid_t pid, int status, const rusage& usage);
  bool has_output_to_pass() const;

  const ProcessTree& tree_;
  int signals_;
  Spawned main_;
  JobStreams& streams_;
  JobLimits& limits_;
  std::optional<std::uint64_t> file_size_;
  Report& report_;
  CallTrap* trap_ = nullptr;
  std::function<void(const seccomp_notif&)> answer_;
  std::optional<Instant> kill_at_;
  std::optional<Instant> check_limits_at_;
  std::optional<Duration> grace_;
  std::optional<Instant> kill_leftovers_at_;
  std::function<bool()> on_sigio_;
  std::function<void()> tick_;
  std::optional<Instant> tick_at_;
  FilesBeingWritten cut_short_;
  WatchPhase phase_ = WatchPhase::running;
  bool tells_of_stops_ = false;
  bool hung_up_on_a_process_ = false;
  bool stop_arrived_ = false;
  bool supervisor_gone_ = false;
  bool saw_file_size_signal_ = false;
};

}  // namespace ringfence
