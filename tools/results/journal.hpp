#pragma once

#include <atomic>
#include <deque>
#include <memory>

#include "ringfence/record.hpp"
#include "tools/pipeline/worker.hpp"
#include "tools/results/journal_sync.hpp"
#include "tools/results/rerun.hpp"

namespace ringfence {

using SharedRecord = std::shared_ptr<const Record>;
/// Roughly the memory that it takes.
std::size_t weight_of(const Record& record);

/// A record whose stdout is to be printed ends in `"printed":0`, and that digit becomes 1 once it
/// has been. Only the journal's thread touches a mark.
struct PrintMark {
  std::optional<std::uint64_t> digit_at;  ///< In the file, once the record is there.
  bool is_printed = false;
};
using SharedPrintMark = std::shared_ptr<PrintMark>;
/// For a record's text at this offset. Null unless it has `"printed":0`.
SharedPrintMark unprinted_mark_in(std::string_view text, std::uint64_t offset);

/// The results file: appended to, locked, written at once and synced in groups, off the loop.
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

  /// For jobs whose jail may not keep them from the file. It is written again if it is removed,
  /// and it is an error if it is cut short.
  void guard();

  void append(SharedRecord record, SharedPrintMark mark = {});
  /// From any thread.
  void note_printed(SharedPrintMark mark) { worker_.push({{}, std::move(mark)}, 0); }
  void note_interrupt() { interrupted_ = true; }
  /// Writes and syncs all that was appended. Done once the backlog is 0.
  void finish() { worker_.push({}, 0); }

  bool backlog_exceeds(std::size_t bytes) { return worker_.backlog_exceeds(bytes); }
  std::optional<Error> error() { return worker_.error(); }

 private:
  struct Item {
    SharedRecord record;
    SharedPrintMark mark;  // Without a record, it has been printed. With neither, we are to finish.
    Duration due{};
  };

  Result<std::optional<Duration>> write_batch(std::vector<Item>& items);
  Status write_due(Duration now);
  Status write_lines(std::string_view lines, Duration now);
  Status set_printed(PrintMark& mark, Duration now);
  void note_files_of(const Record& record);
  Status sync_when_idle();
  Status check_intact();
  Error failure(int code) const;

  std::string path_;
  Fd file_;
  Fd marks_;  // The same file without O_APPEND, if it is ours alone.
  Fd guarded_directory_;
  std::string guarded_name_;
  std::uint64_t size_ = 0;  // As we last left it.
  JournalSync::Unsynced unsynced_;
  JournalSync sync_;
  bool is_finishing_ = false;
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
