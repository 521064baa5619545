// A study is a table of one label against another, such as `--by tool --across input`.
#pragma once

#include "tools/report/results.hpp"

namespace ringfence {

/// Sums up the jobs that have the same values for both labels.
struct StudyCell {
  std::size_t runs = 0;
  std::size_t succeeded = 0;
  EndKind kind = EndKind::succeeded;  ///< How the first unsuccessful job ended, if any.
  std::string result = "ok";          ///< The `result_of` that job.
  std::optional<double> cpu;          ///< The median over the jobs that ended as `kind`.
  std::optional<double> wall;
  std::uint64_t max_rss_bytes = 0;
  std::uint64_t last_seq = 0;
};

struct Study {
  /// `results` must be grouped already, and must outlive the study.
  static Result<Study> make(Results& results, const std::string& across);

  const StudyCell* cell(std::size_t by_value, std::size_t across_value) const {
    const auto found = cells.find({across_value, by_value});
    return found != cells.end() ? &found->second : nullptr;
  }
  /// Whether `by` has so many values that those of `across` make better columns.
  bool reads_better_turned() const;

  Results* results = nullptr;
  LabelValues across;
  std::map<std::pair<std::size_t, std::size_t>, StudyCell> cells;  ///< Keyed by (across, by).
};

Status terminal_study(const Study& study, BufferedOutput& out);
Status json_study(const Study& study, BufferedOutput& out);
Status csv_study(const Study& study, BufferedOutput& out);
Status html_study(const Study& study, BufferedOutput& out);

}  // namespace ringfence
