// Decides which job runs when and in which sandbox, and which sandboxes exist. It has no clock and
// makes no system call: the loop tells it what happened, and then carries out what `next` says.
//
// A job waits in the queue for its turn, then in the line for a sandbox of its spec, and then runs.
// A retry puts it in that line again.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <variant>

#include "core/schedule/fair_queue.hpp"
#include "core/schedule/inventory.hpp"
#include "core/schedule/sandbox_ledger.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

struct Capacity {
  std::size_t jobs = 1;                 ///< At once.
  std::size_t sandboxes = 1;            ///< That the supervisor's descriptors allow.
  std::size_t sandboxes_under_way = 1;  ///< That the launchers can work on.
  HostResources host_resources;
};

/// The job has its turn, and its set-up time counts from now.
struct AdmitJob {
  JobId job = 0;
};
/// Answer with `on_sandbox_idle` or `on_sandbox_failed`.
struct BuildSandbox {
  SandboxId sandbox = 0;
  SandboxSpec spec;
};
/// The sandbox is busy until `on_sandbox_idle` or `on_sandbox_ending`.
struct StartJob {
  JobId job = 0;
  SandboxId sandbox = 0;
};
/// End this idle sandbox.
struct RetireSandbox {
  SandboxId sandbox = 0;
};
/// The job will never start. Give it its record.
struct RejectJob {
  JobId job = 0;
  Fault why;
};
/// Jobs wait because of what this errno stands for.
struct TellOfShortage {
  int code = 0;
};
using Directive =
    std::variant<AdmitJob, BuildSandbox, StartJob, RetireSandbox, RejectJob, TellOfShortage>;

class Scheduler {
 public:
  /// An idle sandbox keeps its last grants mounted, and so should not stay for long.
  static constexpr auto kIdleLifetime = std::chrono::seconds(5);
  /// To end a sandbox takes the kernel a while, which a deadline must not wait for. So for up to
  /// `kLongestIdle` few end at once, and none within `kCalm` of a stop.
  static constexpr auto kLongestIdle = std::chrono::seconds(30);
  static constexpr auto kPauseAfterStop = std::chrono::milliseconds(250);
  static constexpr std::size_t kMostExpiringAtOnce = 2;
  /// A killed init or launcher is worth another try. This many new ones in a row are no accident.
  static constexpr unsigned kMostRetries = 64;

  explicit Scheduler(Capacity capacity);

  void submit(JobId job, Demand demand);
  /// It has its record, whether or not it ever ran.
  void on_job_done(JobId job);
  /// After `StartJob`, it did not start. What follows depends on the fault's scope.
  void on_job_retry(JobId job, const Fault& why, Instant now);
  /// A sandbox has taken a job on, so whatever set others back has passed.
  void on_progress();

  /// A job is being stopped, and more often follow.
  void on_stop(Instant now) { no_retirement_until_ = now + kPauseAfterStop; }

  /// Accounts for a sandbox that the caller builds of its own accord.
  SandboxId expect_sandbox(const SandboxSpec& spec) { return sandboxes_.add(spec); }
  void on_sandbox_idle(SandboxId sandbox, Instant now) { sandboxes_.make_idle(sandbox, now); }
  /// It will never be ready. It counts as ending.
  void on_sandbox_failed(SandboxId sandbox, const Fault& why, Instant now);
  void on_sandbox_ending(SandboxId sandbox) { sandboxes_.make_ending(sandbox); }
  void on_sandbox_gone(SandboxId sandbox) { sandboxes_.forget(sandbox); }

  /// While paused, no job gets a turn or a sandbox.
  void set_paused(bool paused) { paused_ = paused; }
  /// The same for the turns of one client's jobs, while it does not take its events.
  void set_client_paused(ClientId client, bool paused) { queue_.set_paused(client, paused); }
  /// A running job that waits for its client to read gives up its place meanwhile.
  void set_blocked(JobId job, bool blocked);

  void describe_cpus(std::vector<Cpu> cpus) { inventory_.describe_cpus(std::move(cpus)); }
  /// From its turn on.
  const Allocation& allocation_of(JobId job) const { return jobs_.at(job).allocation; }
  HostResources free_resources() const { return inventory_.free_resources(); }
  std::size_t running() const { return running_; }
  std::size_t waiting() const { return jobs_.size() - running_; }

  /// Call until it is empty, and carry out each directive before asking for another.
  std::optional<Directive> next(Instant now);
  /// When `next` should be called again even if nothing happens.
  std::optional<Instant> next_change() const;

 private:
  enum class Phase : std::uint8_t { queued, admitted, running, rejected };
  struct Entry {
    Demand demand;
    Phase phase = Phase::queued;
    FairQueue::Ticket ticket;
    std::uint64_t admission = 0;  // From 1, once it has had its turn.
    Allocation allocation;
    bool has_used_sandbox = false;
    bool is_blocked = false;
  };
  using SandboxQueue = std::map<std::uint64_t, JobId>;  // By turn.

  void enter(JobId job, Entry& entry, Phase phase);
  void leave(Entry& entry);
  void reject(JobId job, Fault why);
  bool may_try_again(const Fault& why, Instant now);
  std::optional<Directive> take_decided();
  std::optional<JobId> next_to_admit();
  std::optional<Directive> admit(std::size_t allowed);
  std::optional<Directive> assign_sandboxes(std::size_t allowed);
  std::optional<Directive> retire_longest_idle();
  /// When the sandbox that is idle the longest should end.
  std::optional<Instant> next_retirement() const;
  bool has_waiting_jobs() const { return !queue_.empty() || !sandbox_queues_.empty(); }

  Capacity capacity_;
  Inventory inventory_;
  Admission sandbox_limit_;
  SandboxLedger sandboxes_;
  FairQueue queue_;
  std::unordered_map<JobId, Entry> jobs_;
  std::unordered_map<SandboxSpec, SandboxQueue> sandbox_queues_;  // None is empty.
  std::deque<Directive> decided_;
  Instant no_retirement_until_{};
  std::uint64_t admissions_ = 0;
  std::size_t admitted_ = 0;
  std::size_t running_ = 0;
  std::size_t blocked_ = 0;  // Of those.
  unsigned retries_in_a_row_ = 0;
  bool paused_ = false;
  bool told_of_descriptors_ = false;
};

}  // namespace ringfence
