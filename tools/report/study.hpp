// One label's values against another's, such as tools against inputs.
#pragma once

#include "tools/report/results.hpp"

namespace ringfence {

/// The jobs that have one pair of values.
struct StudyCell {
  std::size_t runs = 0;
  std::size_t succeeded = 0;
  EndKind kind = EndKind::succeeded;  ///< Of the first that did not succeed.
  std::string result = "ok";          ///< Likewise.
  std::optional<double> cpu;          ///< The median of those of that kind.
  std::optional<double> wall;
  std::uint64_t max_rss_bytes = 0;
  std::uint64_t last_seq = 0;
};

struct Study {
  /// `results` is grouped, and must outlive it.
  static Result<Study> make(Results& results, const std::string& across);

  const StudyCell* cell(std::size_t by_value, std::size_t across_value) const {
    const auto found = cells.find({across_value, by_value});
    return found != cells.end() ? &found->second : nullptr;
  }
  /// Whether people would rather see the values of `across` side by side.
  bool reads_better_turned() const;

  Results* results = nullptr;
  LabelValues across;
  std::map<std::pair<std::size_t, std::size_t>, StudyCell> cells;  ///< `across` first.
};

Status terminal_study(const Study& study, BufferedOutput& out);
Status json_study(const Study& study, BufferedOutput& out);
Status csv_study(const Study& study, BufferedOutput& out);
Status html_study(const Study& study, BufferedOutput& out);

}  // namespace ringfence
