#pragma once

#include <memory>
#include <unordered_map>

#include "tools/cli/command.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/io/signals.hpp"
#include "tools/pipeline/printer.hpp"
#include "tools/results/journal.hpp"

namespace ringfence {

/// `--results`.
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
  /// Call at each turn. True once, when an interrupt or an error begins the shutdown.
  bool begins_to_close();
  bool is_closing() const { return is_closing_; }
  void wait(bool has_more_to_do);
  /// Once every job has its record.
  Result<Ending> finish();

  /// Equal jobs must differ in their keys, or the results would show them as one.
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
  std::unordered_map<std::uint64_t, std::uint64_t> repeats_;  // By the hash of a first key.
  bool is_closing_ = false;
};

// The two ways in which clients reach `serve`. Each returns once every job has its record.

/// One client, on stdin and stdout.
Status serve_streams(Service& service);
/// Whoever connects to `listener`, until an interrupt. Without one, just the peer of `connection`.
/// `epoll` is a new one that outlives the supervisor.
Status serve_sockets(Service& service, int listener, Fd connection, int epoll);

}  // namespace ringfence
