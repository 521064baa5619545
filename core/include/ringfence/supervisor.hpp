#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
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

/// What holds for all jobs of one supervisor.
struct Options {
  std::size_t concurrency = 0;     ///< Jobs at once; 0 means the CPUs this process may use.
  std::size_t queue_limit = 1024;  ///< Further jobs held, waiting or with an unpulled record.
  std::size_t launchers = 0;       ///< The most launchers to use; 0 means one for 8 CPUs.
  Jail jail = Jail::automatic;
  Backend backend = Backend::automatic;
  bool strict = false;  ///< A refusal, or a default that is not kept, is a failure to start.
  std::string shim;     ///< Overrides the search for `ringfence-shim`.
  std::string cgroup;   ///< A delegated cgroup directory to use in place of our own.
  /// Files that no job should see, such as the results. Unlike `hide`, a jail that cannot
  /// withhold them says so in `unenforced` and still runs the job.
  std::vector<std::string> protect;
  /// The soft descriptor limit for jobs, for a host that has raised its own.
  std::optional<std::uint64_t> job_open_files;
  /// Lets this executable serve as the shim. Set it only if `main` begins with `run_shim_if_asked`.
  bool self_exec = false;
  /// The most that the jobs which wait for their turn may hold, by `job_bytes`.
  std::uint64_t queue_bytes = 256U << 20U;
  /// Send a notice when there is evidence that the sandbox misled a job: one of each kind at most.
  bool hints = false;
  /// The items that jobs can ask for with `needs`, by the name of their resource.
  std::map<std::string, std::vector<std::string>> resources;
  /// The most that the `memory` limits of the running jobs may add up to. Each job then needs one.
  std::optional<std::uint64_t> memory_budget;
  std::string audit;           ///< A file that gets a line for each decision on a job's `allow`.
  std::string upstream_proxy;  ///< The URL of an HTTP proxy through which what is allowed goes.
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

/// Of all a supervisor's clients together.
struct Stats {
  std::size_t queued = 0;
  std::size_t running = 0;
  std::map<Outcome, std::uint64_t> finished;
  std::map<std::string, std::vector<std::string>> free;  ///< Of `Options::resources`.
  std::vector<unsigned> free_cpus;
  std::optional<std::uint64_t> free_memory;  ///< Of `Options::memory_budget`.
};
/// As the `stats` event of `ringfence serve`.
std::string to_json(const Stats& stats);

/// Where a client's jobs come from. What is not set is the supervisor's.
struct ClientOptions {
  std::string directory;                                ///< Absolute.
  std::optional<std::vector<std::string>> environment;  ///< NAME=VALUE.
  std::optional<unsigned> umask;
  std::vector<std::string> protect;  ///< Absolute, and without symlinks. They add to `Options`'.
  bool hints = false;
};

class Client;

/// Runs jobs on the caller's thread. Only `wake` may be called while another call is under way.
class Supervisor {
 public:
  /// Starts a launcher and builds one sandbox, so a jail that cannot work is an error here.
  static Result<Supervisor> create(const Options& options = {});

  Supervisor(Supervisor&& other) noexcept;
  Supervisor& operator=(Supervisor&& other) noexcept;
  /// Kills what still runs and waits until it is gone.
  ~Supervisor();

  /// Accepts a job and returns its id. It then yields exactly one record.
  /// The error's code is EAGAIN if the queue is full, EEXIST if the id is live, else EINVAL.
  Result<std::string> submit(Job job);

  /// Stops a job: SIGTERM, then SIGKILL after its grace. False if no such job is live.
  bool cancel(std::string_view id);
  /// Cancels every job, without grace if `at_once`. Their records are still to be pulled.
  void cancel_all(bool at_once = false);
  /// Freezes or thaws every job. Time spent frozen does not count against `timeout`.
  void set_suspended(bool suspended);
  /// Sends SIGWINCH to every job, since none hears of it from your terminal.
  void tell_of_resize();
  /// Whether a job on your terminal has stopped itself since the last call, as an editor does on
  /// Ctrl-Z. To continue it, freeze and thaw the jobs.
  bool take_suspend_request();

  // For these four, the error's code is ESRCH if no such job is live, and EINVAL if it is not of
  // the kind.
  /// Adds to the stdin of an `interactive` job, also before it starts. The code is EAGAIN, and
  /// nothing is taken, while 16 MiB wait already: call `poll`, and try again.
  Status write_input(std::string_view id, std::string_view bytes);
  /// Ends its stdin, once all that was written has been read.
  Status close_input(std::string_view id);
  /// Signals its main process. The code is ENOTCONN while it waits for its turn, and EAGAIN
  /// while over a hundred such requests are on their way to it.
  Status signal(std::string_view id, int number);
  /// Sizes the terminal of a job with `tty`, also before it starts.
  Status resize(std::string_view id, unsigned rows, unsigned columns);
  Stats stats() const;

  /// A further party, with ids, a queue and events of its own. The calls here that name no job
  /// reach every client's jobs, but for `next`, `has_event`, `wait` and `live`.
  Client add_client(const ClientOptions& options = {});
  /// From now on `poll` does not wait while this is readable. It must stay open as long as the
  /// supervisor lives. Call it once at most: for several descriptors, give an epoll.
  void wake_on(int descriptor);

  /// Does all the work that is ready. If there is none, first waits up to `patience` for some,
  /// or for `wake`. Deadlines are kept only while this is called.
  void poll(std::optional<Duration> patience = Duration::zero());
  /// Pulls the next event, without waiting. Events left unpulled pause admission and output.
  std::optional<Event> next();
  bool has_event() const;
  /// Polls until there is an event. Empty once no job is live.
  std::optional<Event> wait();

  /// Readable whenever `poll` has work. For the host's own epoll loop.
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
  class Loop;
  explicit Supervisor(std::unique_ptr<Loop> loop);
  std::unique_ptr<Loop> loop_;
};

struct ClientState;

/// One of several parties that share a `Supervisor`, and take turns. One that leaves its events
/// unpulled pauses only its own jobs. Its calls count as the supervisor's, whose `poll` does the
/// work and which must outlive it. Each does as the supervisor's, for this client's jobs alone.
class Client {
 public:
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  /// Kills its jobs, and drops their events.
  ~Client();

  Result<std::string> submit(Job job);
  bool cancel(std::string_view id);
  void cancel_all(bool at_once = false);
  Status write_input(std::string_view id, std::string_view bytes);
  Status close_input(std::string_view id);
  void close_all_inputs();
  /// The bytes that wait for room in its stdin.
  std::size_t unread_input(std::string_view id) const;
  Status signal(std::string_view id, int number);
  Status resize(std::string_view id, unsigned rows, unsigned columns);
  /// Frozen jobs give up their places to other clients' jobs, and their deadlines go on.
  void set_suspended(bool suspended);
  /// So do jobs of which you know that they wait for a reader of your descriptors.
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
  /// As `Supervisor`'s, but it waits for room.
  Status write_input(std::string_view id, std::string_view bytes);
  Status close_input(std::string_view id);
  Status signal(std::string_view id, int number);
  Status resize(std::string_view id, unsigned rows, unsigned columns);
  Stats stats() const;
  /// Accepts no more jobs. Those accepted run on.
  void shut_down();
  /// Waits for the next event. Empty after `patience`, or once shut down with no job live.
  std::optional<Event> next(std::optional<Duration> patience = std::nullopt);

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
