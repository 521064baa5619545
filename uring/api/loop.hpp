// uring/api implements the public C++ and C APIs. `Supervisor`, `Client`, `ThreadedSupervisor` and
// the C functions are thin wrappers around the single-threaded event loop declared here. The loop
// connects the scheduler (core/schedule) to the jobs (uring/jobs/job_table.hpp), the sandboxes
// (uring/sandboxes/sandbox_pool.hpp) and the kernel (uring/io/event_source.hpp).
#pragma once

#include <memory>

#include "core/schedule/scheduler.hpp"
#include "ringfence/supervisor.hpp"
#include "uring/io/watched_sockets.hpp"
#include "uring/jobs/job_table.hpp"

namespace ringfence {

/// Each `poll` is one iteration: carry out the scheduler's directives, wait, run the handlers of
/// completed operations and due timers, and then carry out the new directives.
class Supervisor::Loop final : SandboxListener {
 public:
  /// `jail` must not be `automatic`.
  static Fallible<std::unique_ptr<Loop>> open(const Options& options, Jail jail);

  struct Parts;
  Loop(const Options& options, Parts parts);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() override;

  // In loop_clients.cpp.
  const std::shared_ptr<ClientState>& own_client() const { return own_client_; }
  std::shared_ptr<ClientState> add_client(const ClientOptions& options);
  void remove_client(ClientState& client);
  Result<std::string> submit(const std::shared_ptr<ClientState>& client, Job&& job);
  bool cancel(const ClientState& client, std::string_view id);
  void cancel_all_of(const ClientState& client, bool at_once);
  void send_to_all_of(const ClientState& client, const Request& request);
  /// Call after changing the client's `is_suspended` or `is_stalled`.
  void note_change_of(const ClientState& client);
  Status write_input(const ClientState& client, std::string_view id, std::string_view bytes,
                     std::string* owner = nullptr);
  std::size_t unread_input(const ClientState& client, std::string_view id) const;
  Status close_input(const ClientState& client, std::string_view id);
  Status signal(const ClientState& client, std::string_view id, int number);
  Status resize(const ClientState& client, std::string_view id, unsigned rows, unsigned columns);
  std::optional<Event> next(ClientState& client);

  Stats stats() const;
  std::vector<JobStatus> jobs(JobId after, std::size_t most) const {
    return jobs_.list(after, most);
  }
  Reservation held() const { return scheduler_.held(); }
  Reservation wanted() const { return scheduler_.wanted(); }
  void set_reserved(const Reservation& elsewhere);
  void drain() { is_draining_ = true; }
  bool cancel_number(JobId job);
  void cancel_all(bool at_once);
  void set_suspended(bool suspended);
  void tell_of_resize() { jobs_.send_to_running(Resize{}); }
  void poll(std::optional<Duration> max_wait);
  int descriptor();
  void wake() const;
  void wake_on(int descriptor) { watched_ = descriptor; }
  WatchedSockets& sockets() {
    note_work();
    return sockets_;
  }
  void notice(std::string message) { own_client_->events.push(Notice{std::move(message)}); }

  std::size_t concurrency() const { return concurrency_; }
  Jail jail() const { return jail_; }
  Backend backend() const { return backend_; }

 private:
  void on_sandbox_ready(SandboxId sandbox, Features missing_layers) override;
  void on_sandbox_failed(SandboxId sandbox, const Fault& why) override;
  void on_sandbox_idle(SandboxId sandbox) override;
  void on_sandbox_ending(SandboxId sandbox) override { scheduler_.on_sandbox_ending(sandbox); }
  void on_sandbox_gone(SandboxId sandbox) override { scheduler_.on_sandbox_gone(sandbox); }

  Fallible<> probe(const SandboxSpec& spec);
  Result<std::string> accept(const std::shared_ptr<ClientState>& client, Job& job);
  Status check_room(const ClientState& client, const Job& job) const;
  Result<Amounts> resources_for(const Job& job);
  /// Finds a job that has not finished yet.
  Result<JobId> find_job(const ClientState& client, std::string_view id) const;
  std::uint64_t events_sent() const { return own_client_->events.pushed() + jobs_.events_sent(); }
  void await_wake();
  void note_work();
  void follow_scheduler();
  void carry_out(const AdmitJob& admit);
  void carry_out(const BuildSandbox& build) { sandboxes_.build(build.sandbox, build.spec); }
  void carry_out(const StartJob& start) { jobs_.start(start.job, start.sandbox); }
  void carry_out(const RetireSandbox& retire) { sandboxes_.retire(retire.sandbox); }
  void carry_out(const RejectJob& reject) { jobs_.reject(reject.job, reject.why); }
  void carry_out(const TellOfShortage& shortage);

  std::size_t concurrency_;
  std::size_t queue_limit_;
  std::uint64_t queue_bytes_;
  Jail jail_;
  Backend backend_;
  std::unique_ptr<EventSource> source_;
  HostWatch host_;
  Fd waker_;
  Operation waking_;
  int watched_ = -1;
  Operation watching_;
  Timers timers_;
  WatchedSockets sockets_{*source_, timers_};
  std::string directory_;
  std::vector<std::string> environment_;
  ClientId next_client_ = 0;
  std::shared_ptr<ClientState> own_client_;
  Scheduler scheduler_;
  Timer scheduler_timer_{timers_};  // Has an empty handler: it only wakes the loop.
  SandboxPool sandboxes_;
  InputFeeds feeds_;
  ProxyProcess proxy_;
  JobTable jobs_;
  std::optional<Fallible<>> probed_;
  bool has_memory_budget_;
  bool knows_topology_ = false;
  bool suspended_ = false;
  bool is_draining_ = false;
  bool has_host_loop_ = false;
  bool host_is_told_ = false;
};

}  // namespace ringfence
