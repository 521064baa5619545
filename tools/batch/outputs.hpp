#pragma once

#include "tools/batch/collator.hpp"
#include "tools/batch/settings.hpp"
#include "tools/batch/tally.hpp"

namespace ringfence {

/// Everything that a batch's results go to: the journal, stdout and stderr, and the counts.
class BatchOutputs {
 public:
  /// `journal` is open, or null.
  BatchOutputs(const BatchSettings& settings, std::unique_ptr<Journal> journal,
               std::optional<std::uint64_t> total);
  Status start(const std::function<void()>& wake);

  void add_record(std::uint64_t turn, Record&& record, bool had_output, bool is_journalled = true);
  void print_earlier_stdout(std::uint64_t turn, std::string tag, std::string bytes,
                            SharedPrintMark mark);

  /// Whether the loop may pull more events, and whether it may start more jobs.
  bool takes_events();
  bool takes_jobs();
  std::optional<Error> error();

  /// Returns when it next wants to be called, if it does.
  std::optional<Duration> show_progress(std::size_t running);
  void note_interrupt();

  /// Call repeatedly once there are no more records. True when they are all saved.
  bool finish_saving();
  /// Then this. True when all is printed.
  bool finish_printing();

 private:
  std::function<void()> noting_printed(SharedPrintMark mark);

  const BatchSettings& settings_;
  Spill spill_;
  std::unique_ptr<Journal> journal_;  // Before the printer, whose thread uses it.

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
