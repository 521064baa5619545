// What a resumed batch does about each job that the journal has a record of.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "tools/batch/settings.hpp"
#include "tools/results/journal.hpp"
#include "tools/results/rerun.hpp"

namespace ringfence {

/// A job of the input, and what earlier runs did about it.
struct ResumedJob {
  std::size_t weight() const { return input.weight() + stdout_to_print.size(); }
  bool is_skipped() const { return earlier.length > 0 && !rerun; }

  InputJob input;
  History::Entry earlier;
  std::optional<Rerun> rerun;
  std::string stdout_to_print;
  SharedPrintMark mark;  ///< Set if the journal says that its stdout was never printed.
};

/// Which finished jobs' output our stdout lacks.
enum class MissingOutput : std::uint8_t { none, unprinted, all };
/// Call before anything is said, since stderr may be the same file.
MissingOutput what_stdout_lacks();

class Resumption {
 public:
  static Result<Resumption> begin(const BatchSettings& settings, const History& history,
                                  MissingOutput missing);

  /// It reads the journal and looks at the job's files, so the loop must not call it.
  Result<ResumedJob> look_up(InputJob input) const;

 private:
  explicit Resumption(const History& history) : history_(&history) {}

  const History* history_;
  Fd journal_;
  MissingOutput missing_ = MissingOutput::none;
  bool reruns_failures_ = false;
};

/// Counts what became of the jobs that had records.
class ResumeCounts {
 public:
  void add(const ResumedJob& job);
  /// Empty if none had one.
  std::string notice() const;

 private:
  std::uint64_t skipped_ = 0;
  std::array<std::uint64_t, 6> reruns_{};  // By `Rerun`.
};

}  // namespace ringfence
