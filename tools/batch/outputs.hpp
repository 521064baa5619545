#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ringfence/record.hpp"
#include "tools/batch/collator.hpp"
#include "tools/batch/settings.hpp"
#include "tools/io/console.hpp"

namespace ringfence {

/// Counts how a batch's jobs ended, and formats the progress line and the summary.
class Tally {
 public:
  explicit Tally(std::optional<std::uint64_t> total);

  void add(const Record& record);
  void add_earlier(bool succeeded);

  /// The jobs that failed in this run. Cancelled jobs do not count.
  std::uint64_t failed_now() const { return failed_ - failed_earlier_; }
  std::uint64_t succeeded() const { return succeeded_; }
  std::uint64_t failed_earlier() const { return failed_earlier_; }
  bool all_succeeded() const { return failed_ + cancelled_ == 0; }

  std::string progress(std::size_t running) const;
  std::string failures_in_one_line() const;
  std::string summary(const std::string& results_path) const;

 private:
  std::uint64_t done() const { return succeeded_ + failed_ + cancelled_; }

  std::optional<std::uint64_t> total_;
  Duration began_;
  Colours colours_;
  std::uint64_t succeeded_ = 0;
  std::uint64_t failed_ = 0;
  std::uint64_t cancelled_ = 0;
  std::uint64_t earlier_ = 0;
  std::uint64_t failed_earlier_ = 0;
  std::string first_failures_;
  std::vector<std::string> first_failed_ids_;
};

/// Everything that a batch's results go to: the journal, stdout and stderr, and the counts.
class BatchOutputs {
 public:
  /// `journal` is open, or null.
  BatchOutputs(const BatchSettings& settings, std::unique_ptr<Journal> journal,
               std::optional<std::uint64_t> total);
  Status start(const std::function<void()>& wake);

  void add_record(std::uint64_t ordinal, Record&& record, bool had_output,
                  bool is_journalled = true);
  void print_earlier_stdout(std::uint64_t ordinal, std::string tag, std::string bytes,
                            SharedPrintMark mark);

  /// Whether the loop may pull more events, and whether it may start more jobs.
  bool takes_events();
  bool takes_jobs();
  std::optional<Error> error();

  /// Returns the time until the next redraw, or nothing if no progress is shown.
  std::optional<Duration> show_progress(std::size_t running);
  void note_interrupt();

  /// Call repeatedly once there are no more records. True when they are all saved.
  bool finish_saving();
  /// Call repeatedly after `finish_saving` has returned true. True when everything is printed.
  bool finish_printing();

 private:
  std::function<void()> noting_printed(SharedPrintMark mark);

  const BatchSettings& settings_;
  Spill spill_;
  std::unique_ptr<Journal> journal_;  // Must outlive the printer, whose thread uses it.

 public:
  Tally tally;
  Printer printer;
  Collator collator;

 private:
  bool told_of_rescue_ = false;
  bool told_of_collected_ = false;
  bool is_interactive_;
  Duration draw_at_;
  bool stdout_cannot_block_ = lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0;
  bool has_records_ = false;
  bool first_write_is_done_ = false;
  bool interrupted_ = false;
  bool saving_ends_ = false;
  bool printing_ends_ = false;
};

}  // namespace ringfence
