// Decides, for each job that the journal has a record of, whether --resume skips it or reruns it.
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
  std::string stored;    ///< The earlier record, with `MissingOutput::record`.
  SharedPrintMark mark;  ///< Set if the journal says that the job's stdout was never printed.
};

/// Which skipped jobs' stdout must be printed again. `>> out` keeps the earlier run's output, so
/// only the `unprinted` part is missing. A pipe or `> out` needs `all`, and a terminal `none`.
/// Python's `map` prints nothing, but gives its caller each `record`.
enum class MissingOutput : std::uint8_t { none, unprinted, all, record };
/// Call before printing any message, since stderr may be the same file as stdout.
MissingOutput what_stdout_lacks();

class Resumption {
 public:
  static Result<Resumption> begin(const BatchSettings& settings, const History& history,
                                  MissingOutput missing);

  /// This reads the journal and the job's files, so it may block: keep it off the event loop.
  Result<ResumedJob> look_up(InputJob input) const;

 private:
  explicit Resumption(const History& history) : history_(&history) {}

  const History* history_;
  Fd journal_;
  MissingOutput missing_ = MissingOutput::none;
  bool reruns_failures_ = false;
};

/// Counts the jobs that --resume skipped, and those that it ran again.
class ResumeCounts {
 public:
  void add(const ResumedJob& job);
  /// The line for stderr, or an empty string if no job had an earlier record.
  std::string notice() const;

 private:
  std::uint64_t skipped_ = 0;
  std::array<std::uint64_t, 6> reruns_{};  // Indexed by `Rerun`.
};

}  // namespace ringfence
