// core/schedule decides which job runs when and in which sandbox, and which sandboxes exist. It has
// no clock and makes no system call: the loop (uring/api/loop.hpp) tells the `Scheduler` what
// happened, and then carries out the directives that `next` returns.
//
// A job waits in the `FairQueue` until it is admitted, which takes a free slot and its resources
// from the `Inventory`. It then waits in a second queue for a sandbox that matches its
// `SandboxSpec`, and runs. A retry returns it to that queue. `SandboxLedger` tracks the sandboxes.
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
  std::size_t jobs = 1;                 ///< The number of slots: jobs that may run at once.
  std::size_t sandboxes = 1;            ///< How many the supervisor has descriptors for.
  std::size_t sandboxes_under_way = 1;  ///< How many the launchers can be building at once.
  HostResources host_resources;
};

/// The job is admitted, and its set-up time counts from now.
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
/// Tell the user that jobs are waiting because of the shortage that this errno reports.
struct TellOfShortage {
  int code = 0;
};
using Directive =
    std::variant<AdmitJob, BuildSandbox, StartJob, RetireSandbox, RejectJob, TellOfShortage>;

class Scheduler {
 public:
  /// An idle sandbox keeps its last grants mounted, and so should not stay for long.
  static constexpr auto kIdleLifetime = std::chrono::seconds(5);
  /// Ending a sandbox keeps the kernel busy, which could delay a deadline. So unless they have been
  /// idle for `kLongestIdle`, few sandboxes expire at once, and none just after a stop.
  static constexpr auto kLongestIdle = std::chrono::seconds(30);
  static constexpr auto kPauseAfterStop = std::chrono::milliseconds(250);
  static constexpr std::size_t kMostExpiringAtOnce = 2;
  /// A killed init or launcher is worth a retry, but this many failures in a row are no accident.
  static constexpr unsigned kMostRetries = 64;

  explicit Scheduler(Capacity capacity);

  void submit(JobId job, Demand demand);
  /// The job has its record, whether or not it ever ran.
  void on_job_done(JobId job);
  /// The job failed to start after `StartJob`. The fault's scope decides whether it is retried.
  void on_job_retry(JobId job, const Fault& why, Instant now);
  /// A sandbox has accepted a job, so whatever caused earlier retries has passed.
  void on_progress();

  /// A job is being stopped. More stops often follow, so idle sandboxes do not expire for a moment.
  void on_stop(Instant now) { no_retirement_until_ = now + kPauseAfterStop; }

  /// Registers a sandbox that the caller builds without a `BuildSandbox` directive.
  SandboxId expect_sandbox(const SandboxSpec& spec) { return sandboxes_.add(spec); }
  void on_sandbox_idle(SandboxId sandbox, Instant now) { sandboxes_.make_idle(sandbox, now); }
  /// The sandbox could not be built. It counts as ending until `on_sandbox_gone`.
  void on_sandbox_failed(SandboxId sandbox, const Fault& why, Instant now);
  void on_sandbox_ending(SandboxId sandbox) { sandboxes_.make_ending(sandbox); }
  void on_sandbox_gone(SandboxId sandbox) { sandboxes_.forget(sandbox); }

  /// While paused, no job is admitted or given a sandbox.
  void set_paused(bool paused) { paused_ = paused; }
  /// Stops admitting one client's jobs, for example while that client does not read its events.
  void set_client_paused(ClientId client, bool paused) { queue_.set_paused(client, paused); }
  /// A blocked job, such as one whose output nobody reads, lets another job use its slot.
  void set_blocked(JobId job, bool blocked);

  /// A job that waits for a sandbox gets none while it is held, but keeps its slot.
  void set_held(JobId job, bool held);

  void set_reserved(const Reservation& elsewhere) { inventory_.set_reserved(elsewhere); }
  Reservation held() const { return inventory_.taken_and({}); }
  Reservation wanted() const { return inventory_.taken_and(queue_.awaited()); }
  const std::vector<Cpu>& cpus() const { return inventory_.cpus(); }
  void describe_cpus(std::vector<Cpu> cpus) { inventory_.describe_cpus(std::move(cpus)); }
  /// Valid once the job is admitted.
  const Allocation& allocation_of(JobId job) const { return jobs_.at(job).allocation; }
  HostResources free_resources() const { return inventory_.free_resources(); }
  std::size_t running() const { return running_; }
  std::size_t waiting() const { return jobs_.size() - running_; }

  /// Call until it returns nothing, and carry out each directive before asking for another.
  std::optional<Directive> next(Instant now);
  /// When `next` should be called again even if nothing happens.
  std::optional<Instant> next_change() const;

 private:
  enum class Phase : std::uint8_t { queued, held, admitted, running, rejected };
  struct Entry {
    Demand demand;
    Phase phase = Phase::queued;
    FairQueue::Ticket ticket;
    std::uint64_t admission = 0;  // Its number in the order of admission, or 0 before that.
    Allocation allocation;
    bool has_used_sandbox = false;
    bool is_blocked = false;
  };
  using SandboxQueue = std::map<std::uint64_t, JobId>;  // In the order of admission.

  void enter(JobId job, Entry& entry, Phase phase);
  void leave(Entry& entry);
  void reject(JobId job, Fault why);
  bool may_try_again(const Fault& why, Instant now);
  std::optional<Directive> take_decided();
  std::optional<JobId> next_to_admit();
  std::optional<Directive> admit(std::size_t allowed);
  std::optional<Directive> assign_sandboxes(std::size_t allowed);
  std::optional<Directive> retire_longest_idle();
  /// When the sandbox that has been idle the longest should end.
  std::optional<Instant> next_retirement() const;
  bool has_waiting_jobs() const { return !queue_.empty() || !sandbox_queues_.empty(); }

  Capacity capacity_;
  Inventory inventory_;
  SandboxLimit sandbox_limit_;
  SandboxLedger sandboxes_;
  FairQueue queue_;
  std::unordered_map<JobId, Entry> jobs_;
  std::unordered_map<SandboxSpec, SandboxQueue> sandbox_queues_;  // No queue is empty.
  std::deque<Directive> decided_;
  Instant no_retirement_until_{};
  std::uint64_t admissions_ = 0;
  std::size_t admitted_ = 0;
  std::size_t running_ = 0;
  std::size_t blocked_ = 0;  // Running jobs that are blocked.
  unsigned retries_in_a_row_ = 0;
  bool paused_ = false;
  bool told_of_descriptors_ = false;
};

}  // namespace ringfence
