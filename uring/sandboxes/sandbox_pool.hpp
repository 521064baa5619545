// uring/sandboxes manages the processes that the supervisor depends on. `SandboxPool` asks a
// launcher (launcher_pool.hpp) for each sandbox, gets back a socket and a pidfd of its init, and
// from then on talks to that init directly. proxy_process.hpp runs the network proxy,
// helper_programs.hpp finds and starts these programs, and host_watch.hpp notices when sandboxes
// are out of date.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/schedule/demand.hpp"
#include "uring/sandboxes/launcher_pool.hpp"

namespace ringfence {

/// Follows each sandbox's life: ready or failed, then idle after each job, then ending, then gone.
class SandboxListener {
 public:
  virtual ~SandboxListener() = default;
  virtual void on_sandbox_ready(SandboxId sandbox, Features missing_layers) = 0;
  virtual void on_sandbox_failed(SandboxId sandbox, const Fault& why) = 0;
  virtual void on_sandbox_idle(SandboxId sandbox) = 0;
  virtual void on_sandbox_ending(SandboxId sandbox) = 0;
  virtual void on_sandbox_gone(SandboxId sandbox) = 0;
};

/// Receives what happens in a job's sandbox, from `lend` until `take_back`.
class JobListener {
 public:
  virtual ~JobListener() = default;
  virtual void on_frame(JobId job, Frame&& frame) = 0;
  virtual void on_channel_end(JobId job, const Fault& why) = 0;
  virtual void on_shim_gone(JobId job) = 0;
};

/// The supervisor's end of each sandbox. The scheduler decides which sandboxes to build, lend and
/// retire. The phases here follow the real process, and the listener passes each change on to the
/// scheduler. The scheduler is ahead only when it retires a sandbox, until `retire` is called.
class SandboxPool final : LauncherListener {
 public:
  SandboxPool(EventSource& source, Timers& timers, SandboxListener& listener,
              LauncherPool::Settings settings);

  /// The answer comes through the listener, perhaps before this returns.
  void build(SandboxId id, const SandboxSpec& spec);
  /// Sends a job to an idle sandbox. On an error nothing has started, and the sandbox is retired.
  Fallible<> lend(SandboxId id, JobListener& job_listener, JobId job, const Request& launch,
                  std::vector<int> fds);
  void send(SandboxId id, const Request& request);
  /// Whether init has so many unread requests that more could leave no room for a stop.
  bool lags(SandboxId id) const;
  void kill(SandboxId id);
  /// Call when the job no longer needs the sandbox, whether or not `lend` succeeded.
  void take_back(SandboxId id, bool reusable);
  /// Does nothing if the sandbox is already ending.
  void retire(SandboxId id) { retire(sandboxes_.at(id)); }

  /// Marks all sandboxes as outdated, including those still being built. Later jobs get new ones.
  void renew();
  /// Asks every process to end. Keep dispatching the event source until `empty` is true.
  void shut_down();
  bool empty() const { return sandboxes_.empty() && launchers_.empty(); }

 private:
  struct Link {
    enum class Phase : std::uint8_t { requested, starting, idle, lent, ending };

    Link(SandboxId own_id, Timers& timers) : id(own_id), overdue(timers) {}

    SandboxId id;
    LauncherId launcher = 0;
    Phase phase = Phase::requested;
    JobListener* job_listener = nullptr;
    JobId job = 0;
    Fd channel;
    Fd pidfd;
    Operation reading;
    Operation awaiting_exit;
    Timer overdue;  // The deadline for becoming ready, for reading a launch, or for ending.
    FrameStream frames;
    bool has_only_its_launch = false;  // Nothing has been sent or received since the launch.
    bool died_with_unread_request = false;
    bool outdated = false;
    bool garbled = false;
    bool awaits_sweep = false;  // Without a PID namespace, init's death may leave processes.
    bool spent = false;         // It was killed, or its launcher is gone.
  };

  void on_launcher_message(LauncherClient::Reply message) override;
  void on_launcher_end(LauncherId launcher, const Fault& why) override;

  void read_channel(Link& sandbox);
  void await_exit(Link& sandbox);
  void expect_progress(Link& sandbox);
  void expect_pick_up(Link& sandbox);
  void on_bytes(Link& sandbox, const Completion& completion);
  void on_frame(Link& sandbox, Frame&& frame);
  void lose_channel(Link& sandbox, const Fault& why);
  void note_death(SandboxId id);
  void retire(Link& sandbox);
  void fail(Link& sandbox, const Fault& why);

  EventSource& source_;
  Timers& timers_;
  SandboxListener& listener_;
  bool has_namespaces_;
  LauncherPool launchers_;
  std::unordered_map<SandboxId, Link> sandboxes_;
  bool shutting_down_ = false;
};

}  // namespace ringfence
