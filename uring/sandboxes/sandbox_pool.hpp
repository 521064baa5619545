#pragma once

#include <unordered_map>
#include <vector>

#include "core/schedule/demand.hpp"
#include "uring/sandboxes/launcher_pool.hpp"

namespace ringfence {

/// Hears of each sandbox's life: ready or failed, then idle after each job, then ending, then gone.
class SandboxListener {
 public:
  virtual ~SandboxListener() = default;
  virtual void on_sandbox_ready(SandboxId sandbox, Features missing_layers) = 0;
  virtual void on_sandbox_failed(SandboxId sandbox, const Fault& why) = 0;
  virtual void on_sandbox_idle(SandboxId sandbox) = 0;
  virtual void on_sandbox_ending(SandboxId sandbox) = 0;
  virtual void on_sandbox_gone(SandboxId sandbox) = 0;
};

/// Hears from the sandbox that a job has, until it gives that back.
class JobListener {
 public:
  virtual ~JobListener() = default;
  virtual void on_frame(JobId job, Frame&& frame) = 0;
  virtual void on_channel_end(JobId job, const Fault& why) = 0;
  virtual void on_shim_gone(JobId job) = 0;
};

/// The supervisor's end of each sandbox. It decides nothing: the scheduler says which sandboxes to
/// build, lend and retire. The phases here are those of the process, and the listener's calls keep
/// the scheduler's ledger in step. Only in retiring a sandbox is the ledger ahead, until `retire`
/// is called.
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
  /// Whether further requests could leave no room for a stop.
  bool lags(SandboxId id) const;
  void kill(SandboxId id);
  /// The job has no more use for the sandbox, whether or not it was lent.
  void take_back(SandboxId id, bool reusable);
  /// Does nothing if it is ending already.
  void retire(SandboxId id) { retire(sandboxes_.at(id)); }

  /// No sandbox that exists or was asked for gets another job.
  void renew();
  /// Asks every process to end. The source must still be dispatched until this is `empty`.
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
    Timer overdue;  // For being ready, for taking its job, and for ending.
    FrameStream frames;
    bool has_only_its_launch = false;  // Nothing was sent after that, and nothing has come back.
    bool died_with_unread_request = false;
    bool outdated = false;
    bool garbled = false;
    bool awaits_sweep = false;  // Without a PID namespace, init's death may leave processes.
    bool spent = false;         // It was killed, or its launcher is gone.
  };

  void on_launcher_message(LauncherClient::Message message) override;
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
