// A study compares tools on inputs, as in `--by tool --across input`. This file works out its
// figures. series.hpp decides which jobs belong together, and agreement.hpp compares their answers.
// study_tables.cpp shows a study to people, plots.hpp draws it, and study_exports.cpp writes it for
// programs.
#pragma once

#include "tools/report/results.hpp"
#include "tools/report/series.hpp"

namespace ringfence {

struct StudySettings {
  std::string across;
  std::string agree;
  bool uses_wall_time = false;
  /// Swaps `by` and `across` if there are so many tools that the inputs make better columns.
  bool may_turn = false;
};

/// Sums up the jobs of one series on one input.
struct StudyCell {
  bool is_solved() const { return kind == EndKind::succeeded; }

  std::size_t runs = 0;
  std::size_t succeeded = 0;
  EndKind kind = EndKind::succeeded;  ///< How the first unsuccessful job ended, if any.
  std::string result = "ok";          ///< The `result_of` that job.
  std::optional<double> cpu;          ///< The median over the jobs that ended as `kind`.
  std::optional<double> wall;
  std::uint64_t max_rss_bytes = 0;
  std::optional<std::uint64_t> memory_peak_bytes;
  std::optional<double> time_limit;
  Extracted values;  ///< If the jobs' values differ, the median of numbers, or else "(varies)".
};

/// The totals over all the cells of one series.
struct StudyTotal {
  std::size_t inputs() const { return solved + at_a_limit + wrong + errors; }

  std::size_t solved = 0;
  std::size_t at_a_limit = 0;
  std::size_t wrong = 0;
  std::size_t errors = 0;
  double solved_cpu = 0;
  double solved_wall = 0;
  /// The time of the solved, and twice the limit for each other. Empty if that needs a limit and
  /// there was none, or if a job was cancelled.
  std::optional<double> par2;
  std::optional<std::uint64_t> peak_memory;
};

struct TimeLimit {
  std::string key;
  double seconds = 0;
};

struct StudyColumn {
  Series series;
  LabelValues::Value tool;
  LabelValues::Value name;  ///< The tool, and how this series differs from its others.
  std::optional<TimeLimit> limit;
  StudyTotal total;
  bool has_started = false;  ///< If none of its jobs did, no record lists its limits.
};

struct Study {
  /// `results` must outlive the study.
  static Result<Study> make(Results& results, const StudySettings& settings);

  const StudyCell* cell(std::size_t column, std::size_t input) const {
    const auto found = cells.find({input, column});
    return found != cells.end() ? &found->second : nullptr;
  }
  std::optional<double> time_of(const StudyCell& cell) const {
    return uses_wall_time ? cell.wall : cell.cpu;
  }
  std::string time_name() const { return uses_wall_time ? "wall time" : "CPU time"; }
  std::string shown_name(std::size_t column) const {
    return LabelValues::shown(columns[column].name);
  }
  std::string shown_input(std::size_t input) const {
    return LabelValues::shown(inputs.values()[input]);
  }

  Results* results = nullptr;
  LabelValues tools;
  LabelValues inputs;
  bool uses_wall_time = false;
  std::vector<StudyColumn> columns;
  std::map<std::pair<std::size_t, std::size_t>, StudyCell> cells;  ///< Keyed by (input, column).
  Conditions conditions;
  std::vector<std::string> warnings;
  std::optional<std::string> agreement;              ///< With --agree, what was compared.
  std::map<std::size_t, std::string> disagreements;  ///< By input.
};

Status terminal_study(const Study& study, BufferedOutput& out);
Status markdown_study(const Study& study, BufferedOutput& out);
Status latex_study(const Study& study, BufferedOutput& out);
Status html_study(const Study& study, BufferedOutput& out);
Status json_study(const Study& study, BufferedOutput& out);
Status csv_study(const Study& study, BufferedOutput& out);
/// Like `junit_report`, but a job that hit a limit counts as skipped, and a disagreement as failed.
Status junit_study(const Study& study, BufferedOutput& out);

}  // namespace ringfence
