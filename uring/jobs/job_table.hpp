// uring/jobs follows each job from its submission to its record. `JobTable` sends a job to its
// sandbox, passes what then happens to the job's state machine (core/job/state.hpp), carries out
// the commands that come back, and keeps the scheduler informed. job_output.cpp reads a job's
// stdout and stderr, input_feeds.hpp writes its stdin, and job_copying.cpp moves its bulk data.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <vector>

#include "core/job/launch.hpp"
#include "core/job/live_job.hpp"
#include "core/os/foreign_files.hpp"
#include "core/os/machine.hpp"
#include "core/record/event_queue.hpp"
#include "core/schedule/pipe_partners.hpp"
#include "core/schedule/scheduler.hpp"
#include "core/support/path.hpp"
#include "uring/jobs/exchange.hpp"
#include "uring/jobs/input_feeds.hpp"
#include "uring/sandboxes/host_watch.hpp"
#include "uring/sandboxes/proxy_process.hpp"
#include "uring/sandboxes/sandbox_pool.hpp"

namespace ringfence {

class JobTable final : JobListener {
 public:
  JobTable(EventSource& source, Timers& timers, Scheduler& scheduler, SandboxPool& sandboxes,
           InputFeeds& feeds, ProxyProcess& proxy, PathSet devices, Jail jail,
           const HostWatch& host, std::shared_ptr<ClientState> own_client);

  /// Fails if the descriptors in the job's `descriptor_map` cannot be duplicated.
  Result<JobId> add(std::shared_ptr<ClientState> client, Job&& job, Amounts resources);
  std::vector<JobId> ids() const;
  bool empty() const { return jobs_.empty(); }
  /// False once the job has ended, even if its record is still being put together.
  bool contains(JobId id) const {
    const auto found = jobs_.find(id);
    return found != jobs_.end() && found->second.live.state.phase != JobPhase::done;
  }
  /// Frees the inputs of a job that was not accepted.
  void discard(Job& job) { frees_.take_inputs(job); }
  /// The total number of events sent to all clients.
  std::uint64_t events_sent() const { return events_sent_; }
  /// The figures of `Stats` that count submitted and finished jobs.
  const Stats& totals() const { return totals_; }
  std::vector<JobStatus> list(JobId after, std::size_t most) const;

  // The scheduler's directives.
  void admit(JobId id);
  void start(JobId id, SandboxId sandbox);
  void reject(JobId id, Fault why);

  /// Does nothing if the job has its record already.
  void apply(JobId id, JobEvent event);
  void send_to_running(const Request& request);
  /// Fails with ENOTCONN if the job has no sandbox, and EAGAIN if init has many unread requests.
  Status send_to(JobId id, const Request& request);
  Status resize(JobId id, TerminalSize size);
  /// Tells the scheduler whether the job is blocked on its client or on a job in its pipeline.
  void update_blocked(JobId id);
  /// Resumes reading the streams that were paused because their client's event queue was full.
  void resume_streams();
  /// Does a bounded part of the copying that large jobs wait for. False if there was none.
  bool copy_a_slice();
  bool has_copying() const { return !copying_.empty() || !frees_.empty(); }

 private:
  struct Reader {
    Fd pipe;
    Operation reading;
    std::string unfinished;  // A partial UTF-8 character, held back from the last chunk.
    bool widened = false;
  };
  struct Entry {
    Entry(JobId own_id, LiveJob&& job, Timers& timers)
        : id(own_id), live(std::move(job)), timer(timers) {}

    JobId id;
    std::shared_ptr<ClientState> client;
    ForeignFiles copies;  // Duplicates of `descriptor_map`, held until the job starts.
    TerminalSize terminal_size;
    LiveJob live;
    Timer timer;
    SandboxId sandbox = 0;  // Zero while the job has no sandbox.
    std::size_t queued_bytes = 0;
    Instant timeout_from{};
    Duration paused_before_launch{};  // `Timers::time_paused` at the launch.
    std::array<Reader, 2> readers;
    std::unique_ptr<InputFiles> inputs;  // Set while large ones are written, and until the launch.
    Fd exchange;                         // Open while the job runs, if it has files to collect.
    CollectedFiles collected;
    std::uint64_t proxy_generation = 0;
    bool announced = false;
    bool awaits_partner = false;
    bool is_unread = false;  // Its client has not read its output for `kStallTimeout`.
  };

  void on_frame(JobId id, Frame&& frame) override;
  void on_channel_end(JobId id, const Fault& why) override;
  void on_shim_gone(JobId id) override { apply(id, JobEvent::shim_gone); }

  struct PausedStream {
    JobId job = 0;
    std::size_t stream = 0;
    Instant since{};
  };

  /// A study needs labels. Other jobs' records stay short, and go without the machine.
  static bool may_be_studied(const Job& job) { return job.measure || !job.label.empty(); }

  void emit(ClientState& client, Event&& event);
  Status check_room_for_copies(const ClientState& client, std::size_t count) const;
  void review_pipeline(const std::set<JobId>& jobs);
  void close_copies(Entry& entry);
  Launch plan(const Entry& entry) const;
  Fallible<> launch(Entry& entry, SandboxId sandbox);
  void carry_out(Entry& entry, const JobCommands& commands);
  void set_timer(Entry& entry, Instant when);
  void drain(JobId id);
  void release(Entry& entry);
  void announce(Entry& entry);
  void pass_on_hints(ClientState& client, const std::vector<Hint>& hints);

  // In job_copying.cpp.
  void prepare_inputs(Entry& entry);
  bool write_inputs(Entry& entry, std::size_t& budget);
  void drop_inputs(Entry& entry);
  void conclude_soon(Entry& entry);
  bool conclude(Entry& entry, std::size_t& budget);

  // In job_output.cpp.
  Duration stall_timeout(Instant now);
  void read_more(Entry& entry, std::size_t stream);
  void on_read(Entry& entry, std::size_t stream, const Completion& completion);
  void consume(Entry& entry, std::size_t stream, std::string_view bytes);
  void end_stream(Entry& entry, std::size_t stream, bool read_the_rest);

  EventSource& source_;
  Timers& timers_;
  Scheduler& scheduler_;
  SandboxPool& sandboxes_;
  InputFeeds& feeds_;
  ProxyProcess& proxy_;
  PathSet devices_;  // The resource items that are devices.
  Jail jail_;
  const HostWatch& host_;
  std::optional<MachineWatch> machine_;  // Made for the first job that needs it.
  std::shared_ptr<ClientState> own_client_;
  std::map<JobId, Entry> jobs_;
  std::deque<JobId> copying_;  // Jobs that wait for their inputs or their record to be copied.
  DeferredFrees frees_;
  std::vector<PausedStream> paused_;
  PipePartners partners_;
  Timer stall_timer_{timers_};  // Has an empty handler: it only wakes the loop.
  unsigned recent_stalls_ = 0;
  Instant last_stall_{};
  Stats totals_;
  std::uint64_t events_sent_ = 0;
  std::size_t copies_ = 0;  // The duplicated descriptors of all clients together.
  std::size_t widened_pipes_ = 0;
};

}  // namespace ringfence
