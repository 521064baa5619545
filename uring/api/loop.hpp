#pragma once

#include <memory>
#include <unordered_map>

#include "core/schedule/scheduler.hpp"
#include "ringfence/supervisor.hpp"
#include "uring/jobs/job_table.hpp"

namespace ringfence {

/// Joins the scheduler, the cells and the jobs to the kernel. One turn: do as the scheduler says,
/// wait, run the handlers of what completed or is due, and do as it says again.
class Supervisor::Loop final : CellListener {
 public:
  /// `jail` is not `automatic`.
  static Fallible<std::unique_ptr<Loop>> open(const Options& options, Jail jail);

  struct Parts;
  Loop(const Options& options, Parts parts);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() override;

  Result<std::string> submit(Job&& job);
  bool cancel(std::string_view id);
  void cancel_all(bool at_once);
  void set_suspended(bool suspended);
  void tell_of_resize() { jobs_.send_to_running(Resize{}); }
  bool take_suspend_request() { return jobs_.take_suspend_request(); }
  void poll(std::optional<Duration> patience);
  std::optional<Event> next();
  bool has_event() const { return !events_.empty(); }
  int descriptor();
  void wake() const;
  void notice(std::string message) { events_.push(Notice{std::move(message)}); }

  std::size_t live() const { return ids_.size(); }
  std::size_t concurrency() const { return concurrency_; }
  Jail jail() const { return jail_; }
  Backend backend() const { return backend_; }

 private:
  void on_cell_ready(CellId cell, Features missing_layers) override;
  void on_cell_failed(CellId cell, const Fault& why) override;
  void on_cell_idle(CellId cell) override;
  void on_cell_ending(CellId cell) override { scheduler_.on_cell_ending(cell); }
  void on_cell_gone(CellId cell) override { scheduler_.on_cell_gone(cell); }

  Fallible<> probe();
  Status check_room(const Job& job) const;
  void await_wake();
  void note_work();
  void follow_scheduler();
  void carry_out(const AdmitJob& admit);
  void carry_out(const BuildCell& build) { cells_.build(build.cell, build.spec); }
  void carry_out(const StartJob& start) { jobs_.start(start.job, start.cell); }
  void carry_out(const RetireCell& retire) { cells_.retire(retire.cell); }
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
  Timers timers_;
  EventQueue events_;
  Scheduler scheduler_;
  Timer scheduler_timer_{timers_};  // It only ends the wait.
  CellPool cells_;
  JobTable jobs_;
  std::unordered_map<std::string, JobId> ids_;  // Of the jobs whose record has not been pulled.
  std::optional<Fallible<>> probed_;
  std::uint64_t submitted_ = 0;
  bool suspended_ = false;
  bool has_host_loop_ = false;
  bool host_is_told_ = false;
};

}  // namespace ringfence
