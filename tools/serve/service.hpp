// tools/serve is `ringfence serve`, which takes requests and sends events as lines of JSON. All
// clients share one `Service` (this file). Each client has a `Conversation` (conversation.hpp),
// which carries out the requests that request_decoder.hpp parses. The loop is in stream_server.cpp
// for stdin and stdout, and in socket_server.cpp for sockets, with a `Connection` for each client.
// The `run` request of `ringfence-client` is handled in served_run.hpp, and handover.hpp explains
// how one server replaces another.
#pragma once

#include <memory>

#include "core/support/json_reader.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/io/signals.hpp"
#include "tools/pipeline/printer.hpp"
#include "tools/pipeline/thread_pool.hpp"
#include "tools/serve/caps.hpp"
#include "tools/serve/predecessor.hpp"
#include "tools/serve/server_journal.hpp"

namespace ringfence {

struct ServerSettings {
  SandboxSettings sandbox{false};
  Caps caps;
  bool listens = false;   ///< On a socket of many clients, where an operator looks after it.
  bool restarts = false;  ///< systemd holds the socket, and starts another server after this one.
  Words command_line;     ///< The program and the options with which `reload` starts a successor.
  std::string directory;
  std::uint64_t open_files = 0;  ///< The soft limit that this process was started with.
};

/// The signals that a server takes as requests, if it listens.
inline const std::vector<int> kOperatorSignals{SIGHUP, SIGUSR1, SIGQUIT};

/// What all the clients of one `serve` share.
class Service {
 public:
  /// `journal` may be null.
  Service(Supervisor& supervisor, std::shared_ptr<const ServerSettings> settings,
          std::unique_ptr<ServerJournal> journal);

  Status start();
  /// Call in each iteration of the loop. Returns true once: when a signal or error starts shutdown.
  bool handle_signals_and_faults();
  /// Cancels every job, here and in the servers that this one replaced.
  void shut_down(const std::string& why);
  /// Accepts no more jobs. The server exits once those that it has, and those of the servers that
  /// it replaced, have ended.
  void drain(const std::string& why);
  bool is_closing() const { return is_closing_; }
  bool is_draining() const { return is_draining_; }
  /// When `drain` or `shut_down` was first called. A server that is only replaced is in no hurry.
  std::optional<Duration> stop_asked_at() const { return stop_asked_at_; }
  /// Drains, because the next server already listens.
  void note_replaced(pid_t successor);
  /// Call when the link to the predecessor has ended, with the error if there was one.
  void forget_predecessor(const Status& link);
  /// Whether no job was cancelled or lost by the way in which this server and earlier ones ended.
  bool has_drained_cleanly() const { return !is_closing_ && !has_lost_predecessor_; }
  bool is_replaced() const { return is_replaced_; }
  void wait(std::optional<Duration> max_wait);
  /// Call once every job has its record. Waits until all output and records are written.
  Result<Ending> finish();

  /// Fails while the server takes no new jobs.
  Status check_admits();
  /// Gives the job a key that no other has, since equal jobs would merge in the results file.
  void make_key_unique(Job& job);
  bool takes_records() const;
  void keep(const SharedRecord& record);
  /// Whether the results file has failed, or has yet to take a record.
  bool has_unsaved_records() const;
  /// The jobs and unsaved records of this server and of those that it replaced, without a claim.
  ServerLoad load() const;
  std::string stats_event();

  /// Writes a line to stderr, with the time if the server listens. Any thread may call this.
  void log(const std::string& message);

  Supervisor& supervisor() { return supervisor_; }
  const std::shared_ptr<const ServerSettings>& settings() const { return settings_; }
  Printer& printer() { return printer_; }
  ThreadPool& pool() { return pool_; }
  JsonReader& json() { return json_; }
  const ServerJournal* journal() const { return journal_.get(); }

  ResourceSharing sharing;
  /// The server that this one replaced, until it has exited.
  std::unique_ptr<Predecessor> predecessor;
  /// How many jobs the earlier servers had. A job's number here is this plus the supervisor's.
  std::uint64_t earlier_numbers = 0;
  std::size_t connections = 0;

 private:
  std::optional<Error> first_error();
  void start_draining(const std::string& why);

  Supervisor& supervisor_;
  std::shared_ptr<const ServerSettings> settings_;
  Signals signals_;
  Printer printer_;
  std::unique_ptr<ServerJournal> journal_;  // After the printer, since its thread logs.
  ThreadPool pool_;
  JsonReader json_{kMostRequestValues};
  std::string key_salt_;
  std::uint64_t keys_ = 0;
  std::uint64_t refused_ = 0;
  std::uint64_t records_kept_ = 0;
  std::optional<Duration> stop_asked_at_;
  bool has_lost_predecessor_ = false;
  bool is_draining_ = false;
  bool is_replaced_ = false;
  bool is_closing_ = false;
  bool has_told_of_closing_ = false;
};

// The two ways in which clients reach `serve`. Each returns once every job has its record.

/// Serves one client, on stdin and stdout.
Status serve_streams(Service& service);

class Listener;
/// Serves all who connect to `listener`, until it has drained or is interrupted. If `listener` has
/// no socket, serves only `connection`. Returns the sockets that must be told of the server's end.
Result<std::vector<Fd>> serve_sockets(Service& service, Listener& listener, Fd connection);

}  // namespace ringfence
