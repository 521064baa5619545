// core/include holds the public API of the library. A program creates a `Supervisor`, submits jobs
// (job.hpp), calls `poll` and pulls events. Each job runs in a sandbox and ends in exactly one
// record (record.hpp). Errors are returned as values (result.hpp). ringfence.h offers the same to
// C, with JSON in place of the structs. docs/embedding.md has examples.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ringfence/job.hpp"
#include "ringfence/record.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

enum class Backend : std::uint8_t { automatic, io_uring, epoll };
std::string_view to_string(Backend backend);

/// Settings that apply to all jobs of one supervisor.
struct Options {
  std::size_t concurrency = 0;     ///< Jobs at once; 0 means the CPUs this process may use.
  std::size_t queue_limit = 1024;  ///< Further jobs: those waiting, or with an unpulled record.
  std::size_t launchers = 0;       ///< The most launchers to use; 0 means one for 8 CPUs.
  Jail jail = Jail::automatic;
  Backend backend = Backend::automatic;
  bool strict = false;  ///< Fail a job's start if a grant is refused or a default is not enforced.
  std::string shim;     ///< Overrides the search for `ringfence-shim`.
  std::string cgroup;   ///< A delegated cgroup directory to use in place of our own.
  /// Files that no job should see, such as the results. Unlike `hide`, a jail that cannot
  /// withhold them says so in `unenforced` and still runs the job.
  std::vector<std::string> protect;
  /// Covers one of those again, as for `Job::hide`, if it is replaced while a job runs.
  bool watches_protected = false;
  /// The soft descriptor limit for jobs, for a host that has raised its own.
  std::optional<std::uint64_t> job_open_files;
  /// Lets this executable serve as the shim. Set it only if `main` begins with `run_shim_if_asked`.
  bool self_exec = false;
  /// The most memory that queued jobs may occupy together, as `job_bytes` counts it.
  std::uint64_t queue_bytes = 256U << 20U;
  /// Send a notice when there is evidence that the sandbox misled a job: one of each kind at most.
  bool hints = false;
  /// The items that jobs can ask for with `needs`, by the name of their resource.
  std::map<std::string, std::vector<std::string>> resources;
  /// The most that the `memory` limits of the running jobs may add up to. Each job then needs one.
  std::optional<std::uint64_t> memory_budget;
  std::string audit;           ///< A file that gets a line for each decision on a job's `allow`.
  std::string upstream_proxy;  ///< The URL of an HTTP proxy that carries the allowed traffic.
  /// For a program that submits just this job. It starts and ends sooner, since the first sandbox
  /// suits the job, and is not prepared for a second one.
  std::optional<Job> only_job;
  /// Ask systemd for a scope if a job's limits need a cgroup and we have none. Only Ringfence's
  /// helper processes and the jobs move there. Without one, the limits are sampled.
  bool systemd_scope = false;
};

/// Reads options from a JSON object whose keys are the member names above.
Result<Options> parse_options(std::string_view json);

enum class Stream : std::uint8_t { out, err };

/// A job's program is running. Sent if the job set `report_start`.
struct Started {
  std::string id;
};
/// Bytes that a job wrote. Sent, in order and before its record, if the job set `stream_output`.
struct Chunk {
  std::string id;
  Stream stream = Stream::out;
  std::string bytes;
};
/// Something the user should hear once, such as a fallback or a shortage.
struct Notice {
  std::string message;
  bool is_hint = false;  ///< See `Options::hints`.
};
using Event = std::variant<Started, Chunk, Notice, Record>;

/// One line of JSON, without the newline, as `ringfence serve` writes it.
std::string to_json(const Event& event);

/// How many jobs took each length of time.
struct Histogram {
  /// The upper bound of each bucket, in seconds.
  static constexpr std::array kBounds{0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1,   0.25,
                                      1.0,    2.5,   10.0,   60.0, 300.0, 1800.0};

  std::array<std::uint64_t, kBounds.size()> at_most{};  ///< Each bucket includes those before it.
  std::uint64_t count = 0;
  double sum = 0;  ///< In seconds.
};

/// Totals over all clients of a supervisor.
struct Stats {
  std::size_t queued = 0;
  std::size_t running = 0;
  std::map<Outcome, std::uint64_t> finished;
  std::map<std::string, std::vector<std::string>> free;  ///< Unused items of `Options::resources`.
  std::vector<unsigned> free_cpus;
  std::optional<std::uint64_t> free_memory;  ///< What is left of `Options::memory_budget`.
  std::uint64_t submitted = 0;
  /// The times in the records of the finished jobs.
  Histogram queued_times, setup_times, wall_times;
};
/// One line of JSON: the `stats` event of `ringfence serve`.
std::string to_json(const Stats& stats);

/// A job that has no record yet.
struct JobStatus {
  enum class State : std::uint8_t { queued, running, stopping };

  std::uint64_t number = 0;  ///< The job's position among those of all clients, from 1.
  std::string id;
  State state = State::queued;
  Duration age{};                 ///< The time since it was submitted.
  std::optional<int> client_pid;  ///< See `ClientOptions::pid`.
  std::map<std::string, std::string> labels;
  std::vector<std::string> argv;
  std::optional<std::string> shell;
};
/// One line of JSON, as `ringfence ctl ps --json` writes it.
std::string to_json(const JobStatus& status);

/// Things that only one job may use at a time.
struct Reservation {
  std::map<std::string, std::set<std::string>> items;  ///< Of `Options::resources`.
  std::set<unsigned> cpus;
  std::uint64_t memory = 0;  ///< Of `Options::memory_budget`.
  bool operator==(const Reservation&) const = default;
};

/// The context that a client's jobs start from. Unset members take the supervisor's values.
struct ClientOptions {
  std::string directory;                                ///< Absolute.
  std::optional<std::vector<std::string>> environment;  ///< NAME=VALUE.
  std::optional<unsigned> umask;
  std::vector<std::string> protect;  ///< Added to `Options::protect`. Absolute, without symlinks.
  bool hints = false;
  std::optional<int> pid;  ///< The client's process, which `Supervisor::jobs` reports.
  /// Called when the client gets an event or a suspend request, so that a program with many clients
  /// need not ask each. It must not call the supervisor or its clients.
  std::function<void()> on_event;
};

class Client;
class Watch;

/// Runs jobs on the caller's thread. Only `wake` may be called while another call is under way.
class Supervisor {
 public:
  /// Starts a launcher and builds one sandbox, so a jail that cannot work is an error here.
  static Result<Supervisor> create(const Options& options = {});

  Supervisor(Supervisor&& other) noexcept;
  Supervisor& operator=(Supervisor&& other) noexcept;
  /// Kills what still runs and waits until it is gone.
  ~Supervisor();

  /// Accepts a job and returns its id. An accepted job yields exactly one record. The error's code
  /// is EAGAIN if the queue is full, EEXIST if the id is live, ESHUTDOWN after `drain`, or EINVAL.
  Result<std::string> submit(Job job);

  /// Stops a job: SIGTERM, then SIGKILL after its grace. False if no such job is live.
  bool cancel(std::string_view id);
  /// As `cancel`, for any client's job, by the number that `jobs` gives it.
  bool cancel_number(std::uint64_t number);
  /// Accepts no more jobs. Those accepted run on, and `wait` is empty once they have all ended.
  void drain();
  /// Cancels every job, without grace if `at_once`. Their records are still to be pulled.
  void cancel_all(bool at_once = false);
  /// Freezes or thaws every job. Time spent frozen does not count against `timeout`.
  void set_suspended(bool suspended);
  /// Sends SIGWINCH to every job, since jobs do not get that signal from your terminal.
  void tell_of_resize();
  /// Whether a job on your terminal has stopped itself since the last call, as an editor does on
  /// Ctrl-Z. To continue it, freeze and thaw the jobs.
  bool take_suspend_request();

  // For the next four calls, the error's code is ESRCH if no such job is live, and EINVAL if the
  // job lacks the key that the call needs (`interactive` or `tty`).
  /// Appends to the stdin of an `interactive` job, even before it starts. If 16 MiB are buffered
  /// already, nothing is taken and the code is EAGAIN: call `poll`, and try again.
  Status write_input(std::string_view id, std::string_view bytes);
  /// Closes the job's stdin, once all that was written has been read.
  Status close_input(std::string_view id);
  /// Signals the job's main process. The code is ENOTCONN while the job is queued, and EAGAIN while
  /// over a hundred such requests are still on their way to the job.
  Status signal(std::string_view id, int number);
  /// Sets the terminal size of a job with `tty`, even before it starts.
  Status resize(std::string_view id, unsigned rows, unsigned columns);
  Stats stats() const;
  /// Every client's jobs, by their numbers. To list many in steps, pass the last number seen.
  std::vector<JobStatus> jobs(std::uint64_t after = 0, std::size_t most = SIZE_MAX) const;

  // With these three, supervisors can share one set of resources.
  /// What the jobs hold.
  Reservation held() const;
  /// That, and the whole of each resource that a job waits for, unless its client is paused.
  Reservation wanted() const;
  /// Keeps these from jobs that have yet to start, in place of what an earlier call kept.
  void set_reserved(const Reservation& elsewhere);

  /// Adds a client, with its own ids, queue and events. The supervisor's calls that name no job
  /// apply to every client's jobs, except `next`, `has_event`, `wait` and `live`.
  Client add_client(const ClientOptions& options = {});
  /// From now on `poll` does not wait while `descriptor` is readable. It must stay open as long as
  /// the supervisor lives. Call this at most once: for several descriptors, use `watch`.
  void wake_on(int descriptor);
  /// Makes `poll` wait on this socket too, and takes ownership of it. `on_ready` gets the
  /// `revents` of poll(2). It runs within `poll`, and must not call the supervisor or its clients.
  Watch watch(int socket, std::function<void(short)> on_ready);

  /// Does all the work that is ready. If there is none, first waits up to `max_wait` for some, or
  /// for `wake`. Deadlines are enforced only during this call.
  void poll(std::optional<Duration> max_wait = Duration::zero());
  /// Pulls the next event, without waiting. Events left unpulled pause admission and output.
  std::optional<Event> next();
  bool has_event() const;
  /// Polls until there is an event. Empty once no job is live.
  std::optional<Event> wait();

  /// A descriptor that is readable whenever `poll` has work, for the program's own epoll loop.
  int descriptor();
  /// Ends a wait in `poll`. Safe from any thread and from a signal handler.
  void wake() const;

  /// Jobs accepted whose record has not been pulled.
  std::size_t live() const;
  std::size_t concurrency() const;
  Jail jail() const;
  Backend backend() const;

 private:
  friend class Client;
  friend class Watch;
  class Loop;
  explicit Supervisor(std::unique_ptr<Loop> loop);
  std::unique_ptr<Loop> loop_;
};

struct ClientState;

/// One of several users that share a `Supervisor` fairly. A client that leaves its events unpulled
/// pauses only its own jobs. Each call acts like the supervisor's call of the same name, on this
/// client's jobs alone, and must not overlap any other call on the supervisor or its clients. The
/// supervisor's `poll` does the work, and the supervisor must outlive the client.
class Client {
 public:
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  /// Kills the client's jobs, and drops their events.
  ~Client();

  Result<std::string> submit(Job job);
  bool cancel(std::string_view id);
  void cancel_all(bool at_once = false);
  Status write_input(std::string_view id, std::string_view bytes);
  /// As `write_input`, but without a copy. It leaves `bytes` as they are if it fails.
  Status move_input(std::string_view id, std::string& bytes);
  Status close_input(std::string_view id);
  void close_all_inputs();
  /// The number of bytes that are buffered until the job's stdin has room.
  std::size_t unread_input(std::string_view id) const;
  Status signal(std::string_view id, int number);
  Status resize(std::string_view id, unsigned rows, unsigned columns);
  /// Frozen jobs give up their slots to other clients' jobs, and their deadlines keep running.
  void set_suspended(bool suspended);
  /// Says that this client's jobs are blocked on writing to its descriptors. They then give up
  /// their slots, as frozen jobs do.
  void set_stalled(bool stalled);
  void tell_of_resize();
  bool take_suspend_request();

  std::optional<Event> next();
  bool has_event() const;
  std::size_t live() const;

 private:
  friend class Supervisor;
  Client(Supervisor::Loop& loop, std::shared_ptr<ClientState> state);
  Supervisor::Loop* loop_;
  std::shared_ptr<ClientState> state_;
};

/// A socket of the program's own on a supervisor's loop. The supervisor must outlive it.
class Watch {
 public:
  Watch(Watch&& other) noexcept;
  Watch& operator=(Watch&&) = delete;
  /// The supervisor's next `poll` closes the socket.
  ~Watch();

  int socket() const { return socket_; }
  /// Sets the events to wait for: POLLIN, POLLOUT, both or neither. They are reported for as long
  /// as they hold. A hang-up is reported once in any case, and ends the wait until the next call.
  void wait_for(short events);

 private:
  friend class Supervisor;
  Watch(Supervisor::Loop& loop, int socket) : loop_(&loop), socket_(socket) {}
  Supervisor::Loop* loop_;
  int socket_;
};

/// A `Supervisor` with a thread of its own. Every call is safe from any thread.
class ThreadedSupervisor {
 public:
  static Result<ThreadedSupervisor> create(const Options& options = {});

  ThreadedSupervisor(ThreadedSupervisor&& other) noexcept;
  ThreadedSupervisor& operator=(ThreadedSupervisor&& other) noexcept;
  /// Kills what still runs and waits until it is gone.
  ~ThreadedSupervisor();

  /// As `Supervisor::submit`; the code is ESHUTDOWN after `shut_down`.
  Result<std::string> submit(Job job);
  bool cancel(std::string_view id);
  void cancel_all(bool at_once = false);
  /// As `Supervisor::write_input`, but waits for room instead of failing with EAGAIN.
  Status write_input(std::string_view id, std::string_view bytes);
  Status close_input(std::string_view id);
  Status signal(std::string_view id, int number);
  Status resize(std::string_view id, unsigned rows, unsigned columns);
  Stats stats() const;
  std::vector<JobStatus> jobs() const;
  /// Accepts no more jobs, as `Supervisor::drain` does. Those accepted run on.
  void shut_down();
  /// Waits for the next event. Empty after `max_wait`, or once shut down with no job live.
  std::optional<Event> next(std::optional<Duration> max_wait = std::nullopt);

 private:
  class Shared;
  explicit ThreadedSupervisor(std::unique_ptr<Shared> shared);
  std::unique_ptr<Shared> shared_;
};

/// Call first in `main`. If this process was started as a shim, it does that work and never
/// returns. See `Options::self_exec`.
void run_shim_if_asked(int argc, char** argv);

/// The release, such as "0.1.0".
std::string_view version();

}  // namespace ringfence
