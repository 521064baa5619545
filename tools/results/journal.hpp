// tools/results writes and reads results files, which hold one JSON record a line. `Journal`,
// below, appends to the file while a batch runs. record_file.hpp reads a file back, even one
// damaged by a crash, and rerun.hpp decides which jobs --resume must run again. record_index.hpp
// finds each job's last record across files, for `ringfence report` and `ringfence merge`.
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
/// Roughly how many bytes of memory the record takes.
std::size_t weight_of(const Record& record);

/// Tells --resume whether a job's stdout was printed. The record ends in `"printed":0` until then,
/// and the digit is overwritten with 1 afterwards. Only the journal's thread touches a mark.
struct PrintMark {
  std::optional<std::uint64_t> digit_at;  ///< The digit's file offset, once it is written.
  bool is_printed = false;
};
using SharedPrintMark = std::shared_ptr<PrintMark>;
/// Returns the mark of the record `text`, which is at `offset`. Null unless it has `"printed":0`.
SharedPrintMark unprinted_mark_in(std::string_view text, std::uint64_t offset);

/// Locks the results file and appends to it on its own thread. Syncs cover many records at once.
class Journal {
 public:
  enum class Mode : std::uint8_t { create, overwrite, resume };

  /// Opens and locks the file, but changes no record. With `resume`, it fills `history`.
  Status open(const std::string& path, Mode mode, History& history);
  /// Empties the file or repairs its last line, as the mode requires, and starts the writer thread.
  ///
  /// A scheduler such as Slurm signals the jobs and us in no fixed order, so a job that ends just
  /// before an interrupt may have died of it. Records are therefore held back for `hold`. Those
  /// still held at an interrupt are saved as not final, so that --resume runs their jobs again.
  Status start(Duration hold, std::function<void()> wake);

  /// Call if the jail may not keep jobs away from the file. The file is then restored if it is
  /// deleted, and an error is reported if it is truncated.
  void guard();

  void append(SharedRecord record, SharedPrintMark mark = {});
  /// Any thread may call this.
  void note_printed(SharedPrintMark mark) { worker_.push({{}, std::move(mark)}, 0); }
  void note_interrupt() { interrupted_ = true; }
  /// Asks the thread to write and sync every record. It has done so once the backlog is 0.
  void finish() { worker_.push({}, 0); }

  bool backlog_exceeds(std::size_t bytes) { return worker_.backlog_exceeds(bytes); }
  std::optional<Error> error() { return worker_.error(); }

 private:
  struct Item {
    SharedRecord record;
    SharedPrintMark mark;  // An item with only a mark says "printed". An empty item says "finish".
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
  Fd marks_;  // The same file without O_APPEND, for the marks. Closed if the file is shared.
  Fd guarded_directory_;
  std::string guarded_name_;
  std::uint64_t size_ = 0;  // The file's size after our last write.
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

struct OpenedResults {
  Fd file;  ///< For appending.
  bool is_regular = false;
  bool is_inherited = false;  ///< Others may write it too, as with `>>log`, so it is never cut.
};
/// Opens a results file, takes the flock `lock` on it, and checks that `mode` allows using it.
Result<OpenedResults> open_results_file(const std::string& path, Journal::Mode mode, int lock);
Error results_are_not_plain(const std::string& path);

/// Reads a results file, if there is one, without locking or changing it.
Status read_history(const std::string& path, History& history);

}  // namespace ringfence
