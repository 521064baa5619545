// tools/serve is `ringfence serve`, which takes requests and sends events as lines of JSON. All
// clients share one `Service` (this file). Each client has a `Conversation` (conversation.hpp),
// which carries out the requests that request_decoder.hpp parses. The loop is in stream_server.cpp
// for stdin and stdout, and in socket_server.cpp for sockets, with a `Connection` for each client.
// The `run` request of `ringfence-client` is handled in served_run.hpp.
#pragma once

#include <memory>
#include <unordered_map>

#include "tools/cli/command.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/io/signals.hpp"
#include "tools/pipeline/printer.hpp"
#include "tools/results/journal.hpp"

namespace ringfence {

/// The file that `--results` names, and the records that it already held.
struct ServedResults {
  Journal journal;
  History history;
};

/// What all the clients of one `serve` share.
class Service {
 public:
  /// `results` may be null.
  Service(Supervisor& supervisor, const SandboxSettings& settings,
          std::unique_ptr<ServedResults> results)
      : supervisor_(supervisor),
        settings_(settings),
        results_(std::move(results)),
        signals_(&supervisor) {}

  Status start();
  /// Call in each iteration of the loop. Returns true once: when a signal or error starts shutdown.
  bool begins_to_close();
  bool is_closing() const { return is_closing_; }
  void wait(bool has_more_to_do);
  /// Call once every job has its record. Waits until all output and records are written.
  Result<Ending> finish();

  /// Gives the job a key not yet in the results file, where identical jobs would otherwise merge.
  void assign_key(Job& job);
  bool takes_records() const;
  void keep(const Record& record);

  Supervisor& supervisor() { return supervisor_; }
  const SandboxSettings& settings() const { return settings_; }
  Printer& printer() { return printer_; }

 private:
  std::optional<Error> first_error();

  Supervisor& supervisor_;
  const SandboxSettings& settings_;
  std::unique_ptr<ServedResults> results_;
  Signals signals_;
  Printer printer_;
  // How many keys have been tried for identical jobs, by the hash of the first such job's key.
  std::unordered_map<std::uint64_t, std::uint64_t> repeats_;
  bool is_closing_ = false;
};

// The two ways in which clients reach `serve`. Each returns once every job has its record.

/// Serves one client, on stdin and stdout.
Status serve_streams(Service& service);
/// Serves all who connect to `listener`, until an interrupt. If `listener` is -1, serves only
/// `connection`. `epoll` must be a new epoll descriptor that outlives the supervisor.
Status serve_sockets(Service& service, int listener, Fd connection, int epoll);

}  // namespace ringfence
