#pragma once

#include <array>
#include <deque>
#include <memory>
#include <unordered_map>

#include "core/schedule/admission.hpp"
#include "ringfence/supervisor.hpp"
#include "uring/jobs/job_table.hpp"

namespace ringfence {

/// One turn: admit, wait, dispatch what completed, fire what is due.
class Supervisor::Loop final : CellListener {
 public:
  /// `jail` is not `automatic`.
  static Fallible<std::unique_ptr<Loop>> open(const Options& options, Jail jail);

  struct Parts;
  Loop(const Options& options, Parts parts);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() override;

  Result<std::string> submit(Job job);
  bool cancel(std::string_view id);
  void cancel_all(bool at_once);
  void set_suspended(bool suspended);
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
  /// Jobs that have their turn, and wait for a cell of this kind.
  struct CellLine {
    CellSpec spec;
    std::deque<std::uint64_t> jobs;
  };

  void on_cell_ready(Features missing_layers) override;
  void on_cell_failed(const CellSpec& spec, const Fault& error) override;
  void on_frame(std::uint64_t job, Frame frame) override;
  void on_channel_end(std::uint64_t job, const Fault& why) override;
  void on_shim_gone(std::uint64_t job) override;

  Fallible<> probe();
  void note_work();
  void dispatch(const Completion& completion);
  void fire_timers();
  void admit();
  void serve_line(CellLine& line, std::size_t allowed);
  void requeue(std::uint64_t job, const Fault& why);
  void on_setback(CellLine& line, const Fault& error);
  std::size_t admitted() const;

  std::size_t concurrency_;
  std::size_t queue_limit_;
  Jail jail_;
  Backend backend_;
  ShimCommand shim_;
  std::unique_ptr<EventSource> source_;
  Fd waker_;
  Timers timers_;
  EventQueue events_;
  std::size_t jobs_that_fit_;
  CellPool cells_;
  JobTable jobs_;
  Admission admission_;
  std::deque<std::uint64_t> queue_;
  std::unordered_map<CellSpec, CellLine> lines_;
  std::unordered_map<std::string, std::uint64_t> ids_;
  std::optional<Fallible<>> probed_;
  std::uint64_t submitted_ = 0;
  unsigned setbacks_in_a_row_ = 0;
  bool suspended_ = false;
  bool has_host_loop_ = false;
  bool host_is_told_ = false;
};

}  // namespace ringfence
