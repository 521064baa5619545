#pragma once

#include <atomic>
#include <deque>
#include <memory>

#include "ringfence/record.hpp"
#include "tools/pipeline/worker.hpp"
#include "tools/results/history.hpp"

namespace ringfence {

using SharedRecord = std::shared_ptr<const Record>;
/// Roughly the memory that it takes.
std::size_t weight_of(const Record& record);

/// The results file: append-only, locked, written at once and synced in groups, off the loop.
class Journal {
 public:
  enum class Mode : std::uint8_t { create, overwrite, resume };

  /// Changes no record. With `resume`, fills `history`.
  Status open(const std::string& path, Mode mode, History& history);
  /// Empties or mends the file, and starts the writer.
  ///
  /// A scheduler signals the jobs as well as us, in no fixed order, so a job that ends just before
  /// an interrupt may have ended because of it. Records are held back for `hold`; those that an
  /// interrupt overtakes are saved as not final, and their jobs run again on resuming.
  Status start(Duration hold, std::function<void()> wake);

  void append(SharedRecord record);
  void note_interrupt() { interrupted_ = true; }
  /// Writes and syncs all that was appended. Done once the backlog is 0.
  void finish() { worker_.push({}, 0); }

  bool backlog_exceeds(std::size_t bytes) { return worker_.backlog_exceeds(bytes); }
  std::optional<Error> error() { return worker_.error(); }

 private:
  struct Item {
    SharedRecord record;  // Null asks to finish.
    Duration due{};
  };

  Result<std::optional<Duration>> write_batch(std::vector<Item>& items);
  Status write_due(Duration now);
  Status write_lines(std::string_view lines, Duration now);
  Error failure(int code) const;

  std::string path_;
  Fd file_;
  bool is_regular_ = false;
  std::optional<std::uint64_t> cut_at_;
  bool needs_newline_ = false;
  bool name_is_synced_ = false;
  Duration hold_{};
  std::deque<Item> held_;
  std::optional<Duration> sync_at_;
  std::atomic<bool> interrupted_ = false;
  Worker<Item> worker_;
};

/// Reads a results file, if there is one, without locking or changing it.
Status read_history(const std::string& path, History& history);

}  // namespace ringfence
