#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "core/job/launch.hpp"
#include "core/job/live_job.hpp"
#include "core/record/event_queue.hpp"
#include "core/schedule/scheduler.hpp"
#include "uring/cells/cell_pool.hpp"
#include "uring/cells/host_watch.hpp"

namespace ringfence {

/// The live jobs. It feeds what happens to each job's state machine, carries out the commands, and
/// keeps the scheduler informed.
class JobTable final : CellTenant {
 public:
  JobTable(EventSource& source, Timers& timers, Scheduler& scheduler, CellPool& cells,
           EventQueue& events, LaunchPlanner planner, Jail jail, const HostWatch& host);

  JobId add(Job&& job);
  std::vector<JobId> ids() const;
  /// The size of the jobs that have not had their turn.
  std::size_t queued_bytes() const { return queued_bytes_; }
  bool empty() const { return jobs_.empty(); }

  void ask_for_hints() { wanted_hints_.fill(true); }

  // The scheduler's directives.
  void admit(JobId id);
  void start(JobId id, CellId cell);
  void reject(JobId id, Fault why);

  /// Does nothing if the job has its record already.
  void apply(JobId id, JobEvent event);
  void send_to_running(const Request& request);
  /// Reads on from the streams that were paused because the events were not pulled.
  void resume_streams();
  bool take_suspend_request() { return std::exchange(suspend_is_asked_, false); }

 private:
  struct Reader {
    Fd pipe;
    Operation reading;
    std::string unfinished;  // The start of a character, held back from the last chunk.
    bool widened = false;
  };
  struct Entry {
    Entry(JobId own_id, LiveJob&& job, Timers& timers)
        : id(own_id), live(std::move(job)), timer(timers) {}

    JobId id;
    LiveJob live;
    Timer timer;
    CellId cell = 0;  // While it has one.
    std::size_t queued_bytes = 0;
    Instant started{};
    std::array<Reader, 2> readers;
    Fd exchange;  // While it runs, if it collects anything.
    bool announced = false;
  };

  void on_frame(JobId id, Frame&& frame) override;
  void on_channel_end(JobId id, const Fault& why) override;
  void on_shim_gone(JobId id) override { apply(id, JobEvent::shim_gone); }

  Fallible<> launch(Entry& entry, CellId cell);
  void carry_out(Entry& entry, const JobCommands& commands);
  void set_timer(Entry& entry, Instant when);
  void drain(JobId id);
  void release(Entry& entry);
  void announce(Entry& entry);
  void pass_on_hints(const std::vector<std::string>& hints);

  // In job_output.cpp.
  void read_more(Entry& entry, std::size_t stream);
  void on_read(Entry& entry, std::size_t stream, const Completion& completion);
  void consume(Entry& entry, std::size_t stream, std::string_view bytes);
  void end_stream(Entry& entry, std::size_t stream, bool read_the_rest);

  EventSource& source_;
  Timers& timers_;
  Scheduler& scheduler_;
  CellPool& cells_;
  EventQueue& events_;
  LaunchPlanner planner_;
  Jail jail_;
  const HostWatch& host_;
  std::unordered_map<JobId, Entry> jobs_;
  std::vector<std::pair<JobId, std::size_t>> paused_;  // Each job, and which of its streams.
  JobId last_id_ = 0;
  WantedHints wanted_hints_{};
  bool suspend_is_asked_ = false;
  std::size_t queued_bytes_ = 0;
  std::size_t widened_pipes_ = 0;
};

}  // namespace ringfence
