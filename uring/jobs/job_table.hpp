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

/// The live jobs. It feeds what happens to each job's state machine, carries out the commands, and
/// keeps the scheduler informed.
class JobTable final : JobListener {
 public:
  JobTable(EventSource& source, Timers& timers, Scheduler& scheduler, SandboxPool& sandboxes,
           InputFeeds& feeds, ProxyProcess& proxy, PathSet devices, Jail jail,
           const HostWatch& host);

  /// It fails if a descriptor of the job's cannot be copied.
  Result<JobId> add(std::shared_ptr<ClientState> client, Job&& job, Amounts resources);
  std::vector<JobId> ids() const;
  bool empty() const { return jobs_.empty(); }
  bool contains(JobId id) const { return jobs_.contains(id); }
  /// Of all clients, ever.
  std::uint64_t events_sent() const { return events_sent_; }
  const std::map<Outcome, std::uint64_t>& finished() const { return finished_; }

  // The scheduler's directives.
  void admit(JobId id);
  void start(JobId id, SandboxId sandbox);
  void reject(JobId id, Fault why);

  /// Does nothing if the job has its record already.
  void apply(JobId id, JobEvent event);
  void send_to_running(const Request& request);
  /// The code is ENOTCONN unless it has a sandbox, and EAGAIN while its init lags behind.
  Status send_to(JobId id, const Request& request);
  Status resize(JobId id, TerminalSize size);
  /// Tells the scheduler whether it only waits for something, and so should give up its place.
  void update_blocked(JobId id);
  /// Reads on from the streams that were paused because the events were not pulled.
  void resume_streams();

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
    std::shared_ptr<ClientState> client;
    std::map<int, Fd> given;  // Of `descriptor_map`, until it has started.
    TerminalSize terminal_size;
    LiveJob live;
    Timer timer;
    SandboxId sandbox = 0;  // While it has one.
    std::size_t queued_bytes = 0;
    Instant started{};
    std::array<Reader, 2> readers;
    Fd exchange;  // While it runs, if it collects anything.
    std::uint64_t proxy_generation = 0;
    bool announced = false;
    bool awaits_partner = false;
    bool is_unread = false;  // Its client has long left its output unpulled.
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
  PathSet devices_;  // Among the resources.
  Jail jail_;
  const HostWatch& host_;
  std::unordered_map<JobId, Entry> jobs_;
  std::vector<PausedStream> paused_;
  PipePartners partners_;
  Timer stall_timer_{timers_};  // It only ends the wait.
  std::map<Outcome, std::uint64_t> finished_;
  std::uint64_t events_sent_ = 0;
  std::size_t copies_ = 0;  // Of all clients' descriptors.
  JobId last_id_ = 0;
  std::size_t widened_pipes_ = 0;
};

}  // namespace ringfence
