// uring/jobs follows each job from its submission to its record. `JobTable` sends a job to its
// sandbox, passes what then happens to the job's state machine (core/job/state.hpp), carries out
// the commands that come back, and keeps the scheduler informed. job_output.cpp reads a job's
// stdout and stderr, and input_feeds.hpp writes its stdin.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "core/job/launch.hpp"
#include "core/job/live_job.hpp"
#include "core/record/event_queue.hpp"
#include "core/schedule/pipe_partners.hpp"
#include "core/schedule/scheduler.hpp"
#include "core/support/path.hpp"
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
  bool contains(JobId id) const { return jobs_.contains(id); }
  /// The total number of events sent to all clients.
  std::uint64_t events_sent() const { return events_sent_; }
  const std::map<Outcome, std::uint64_t>& finished() const { return finished_; }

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
    std::map<int, Fd> given;  // Duplicates of `descriptor_map`, held until the job starts.
    TerminalSize terminal_size;
    LiveJob live;
    Timer timer;
    SandboxId sandbox = 0;  // Zero while the job has no sandbox.
    std::size_t queued_bytes = 0;
    Instant started{};
    std::array<Reader, 2> readers;
    Fd exchange;  // Open while the job runs, if it has files to collect.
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

  // In job_output.cpp.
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
  std::shared_ptr<ClientState> own_client_;
  std::unordered_map<JobId, Entry> jobs_;
  std::vector<PausedStream> paused_;
  PipePartners partners_;
  Timer stall_timer_{timers_};  // Has an empty handler: it only wakes the loop.
  std::map<Outcome, std::uint64_t> finished_;
  std::uint64_t events_sent_ = 0;
  std::size_t copies_ = 0;  // The duplicated descriptors of all clients together.
  JobId last_id_ = 0;
  std::size_t widened_pipes_ = 0;
};

}  // namespace ringfence
