#include "tools/report/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tools/io/console.hpp"
#include "tools/report/agreement.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostCells = 500'000;
constexpr std::size_t kMostSeriesOfTool = 1000;
constexpr std::size_t kMostSideBySide = 8;
constexpr std::size_t kLongestCellValue = 1000;

/// One number of one job. They are sorted on disk, since a cell can have any number of repeats.
struct Figure {
  enum Kind : std::uint32_t { cpu, wall, first_extracted };

  auto group() const { return std::tie(cell, kind, end); }
  bool operator<(const Figure& other) const {
    return std::tuple(group(), value) < std::tuple(other.group(), other.value);
  }

  std::uint64_t cell = 0;
  std::uint32_t kind = cpu;
  EndKind end = EndKind::succeeded;
  double value = 0;
};

/// Calls `visit` with the median of each group of figures, and with the size of the group.
Status for_each_median(ExternalSort<Figure, std::less<>>& figures,
                       const std::function<void(const Figure&, std::size_t)>& visit) {
  std::vector<std::uint32_t> sizes;
  std::optional<Figure> last;
  RF_CHECK(figures.for_each([&](const Figure& figure) -> Status {
    if (!last || last->group() != figure.group()) sizes.push_back(0);
    ++sizes.back();
    last = figure;
    return Ok{};
  }));
  auto size = sizes.begin();
  std::size_t rank = 0;
  double lower = 0;
  return figures.for_each([&](Figure figure) -> Status {
    if (rank == (*size - 1) / 2) lower = figure.value;
    figure.value = (lower + figure.value) / 2;
    if (rank == *size / 2) visit(figure, *size);
    if (++rank < *size) return Ok{};
    rank = 0;
    ++size;
    return Ok{};
  });
}

/// The limit on the time that the study shows, or else on the other time.
std::optional<TimeLimit> time_limit_among(const Limits& limits, bool uses_wall_time) {
  for (const char* key : {uses_wall_time ? "timeout" : "cpu_time", "timeout", "cpu_time"}) {
    if (limits.contains(key)) return TimeLimit{key, limits.at(key)};
  }
  return std::nullopt;
}

StudyTotal total_of(const Study& study, std::size_t column) {
  StudyTotal total;
  std::optional<double> penalty = 0;
  const auto& usual_limit = study.columns[column].limit;
  for (std::size_t input = 0; input < study.inputs.values().size(); ++input) {
    const StudyCell* cell = study.cell(column, input);
    if (cell == nullptr) continue;
    const std::uint64_t memory = cell->memory_peak_bytes.value_or(cell->max_rss_bytes);
    if (memory > 0) total.peak_memory = std::max(total.peak_memory.value_or(0), memory);
    if (cell->is_solved()) {
      ++total.solved;
      total.solved_cpu += cell->cpu.value_or(0);
      total.solved_wall += cell->wall.value_or(0);
    } else if (is_at_a_limit(cell->kind)) {
      ++total.at_a_limit;
    } else {
      ++(cell->kind == EndKind::wrong ? total.wrong : total.errors);
    }
    if (cell->is_solved() || !penalty) continue;
    const auto limit = cell->time_limit || !usual_limit ? cell->time_limit : usual_limit->seconds;
    penalty = limit && cell->kind != EndKind::cancelled ? std::optional(*penalty + 2 * *limit)
                                                        : std::nullopt;
  }
  if (penalty)
    total.par2 = (study.uses_wall_time ? total.solved_wall : total.solved_cpu) + *penalty;
  return total;
}

class StudyBuilder {
 public:
  StudyBuilder(Study& study, SeriesFinder finder, std::optional<Agreement> agreement)
      : study_(study), finder_(std::move(finder)), agreement_(std::move(agreement)) {}

  Status add(const Record& job, const Extracted& values) {
    const std::size_t input = study_.inputs.number_of(job);
    const std::size_t series =
        series_.emplace(finder_.series_of(job), series_.size()).first->second;
    if (series_.size() > kMostSeries || series_.size() * study_.inputs.values().size() > kMostCells)
      return too_many_cells();
    const auto [place, is_new] = numbers_.emplace(std::pair(input, series), drafts_.size());
    if (is_new) drafts_.emplace_back();
    const bool contradicts = agreement_ && RF_TRY(agreement_->add(job, values, input, series));
    if (job.started_at) started_.insert(series);
    const Limits limits = finder_.limits_of(job);
    study_.conditions.add(job, limits);
    if (const auto limit = time_limit_among(limits, study_.uses_wall_time))
      drafts_[place->second].cell.time_limit = limit->seconds;
    RF_CHECK(add_run(place->second, job, contradicts));
    return add_values(place->second, values);
  }

  Status finish() {
    RF_CHECK(for_each_median(
        figures_, [this](const Figure& median, std::size_t count) { take_median(median, count); }));
    const std::vector<std::size_t> column_of = RF_TRY(make_columns());
    for (const auto& [place, number] : numbers_)
      study_.cells[{place.first, column_of[place.second]}] = std::move(drafts_[number].cell);
    for (std::size_t column = 0; column < study_.columns.size(); ++column)
      study_.columns[column].total = total_of(study_, column);
    if (finder_.has_doubtful_repeats()) {
      study_.warnings.emplace_back(
          "Different jobs from the same position count as repeats. If some only replace others, "
          "run the batch again with --overwrite.");
    }
    if (!agreement_) return Ok{};
    std::vector<std::string> names;
    names.reserve(column_of.size());
    for (const std::size_t column : column_of) names.push_back(study_.shown_name(column));
    study_.agreement = agreement_->summary();
    study_.disagreements = agreement_->disagreements(names);
    return Ok{};
  }

 private:
  struct CellDraft {
    StudyCell cell;
    std::vector<bool> varies;  // For each extracted column.
  };

  Status add_run(std::size_t number, const Record& job, bool contradicts) {
    StudyCell& cell = drafts_[number].cell;
    const EndKind kind = contradicts ? EndKind::wrong : kind_of(job);
    ++cell.runs;
    if (kind == EndKind::succeeded) ++cell.succeeded;
    if (cell.is_solved() && kind != cell.kind) {
      cell.kind = kind;
      cell.result = contradicts ? kWrongAnswer : result_of(job);
    }
    cell.max_rss_bytes = std::max(cell.max_rss_bytes, job.max_rss_bytes.value_or(0));
    cell.memory_peak_bytes = std::max(cell.memory_peak_bytes, job.memory_peak_bytes);
    if (const auto cpu = cpu_seconds_of(job))
      RF_CHECK(figures_.add({number, Figure::cpu, kind, *cpu}));
    return job.wall ? figures_.add({number, Figure::wall, kind, in_seconds(*job.wall)}) : Ok{};
  }

  Status add_values(std::size_t number, Extracted values) {
    auto& [cell, varies] = drafts_[number];
    cell.values.resize(values.size());
    varies.resize(values.size());
    for (std::uint32_t column = 0; column < values.size(); ++column) {
      auto& value = values[column];
      if (const auto figure = value ? to_number<double>(*value) : std::nullopt;
          figure && std::isfinite(*figure))
        RF_CHECK(figures_.add({number, Figure::first_extracted + column, {}, *figure}));
      if (value && value->size() > kLongestCellValue) value = shortened(*value, kLongestCellValue);
      if (cell.runs == 1) {
        cell.values[column] = std::move(value);
      } else if (cell.values[column] != value) {
        varies[column] = true;
        cell.values[column] = "(varies)";
      }
    }
    return Ok{};
  }

  void take_median(const Figure& median, std::size_t count) {
    auto& [cell, varies] = drafts_[median.cell];
    if (median.kind < Figure::first_extracted) {
      if (median.end == cell.kind)
        (median.kind == Figure::cpu ? cell.cpu : cell.wall) = median.value;
    } else if (const std::size_t column = median.kind - Figure::first_extracted;
               varies[column] && count == cell.runs) {
      cell.values[column] = fmt::format("{:.15g}", median.value);
    }
  }

  /// Returns the column of each series. Those of one tool stand together.
  Result<std::vector<std::size_t>> make_columns() {
    std::vector<const Series*> in_order(series_.size());
    for (const auto& [series, number] : series_) in_order[number] = &series;
    std::vector<std::vector<const Series*>> of_tool(study_.tools.values().size());
    for (const Series* series : in_order) of_tool[series->tool].push_back(series);
    std::vector<std::size_t> column_of(series_.size());
    for (const auto& siblings : of_tool) {
      if (siblings.size() > kMostSeriesOfTool) {
        return bad_input(
            "the jobs of one tool differ in over 1,000 ways, in their limits or other labels; "
            "use --csv without --across");
      }
      std::set<std::string> taken;
      for (const Series* series : siblings) {
        column_of[series_.at(*series)] = study_.columns.size();
        const LabelValues::Value& tool = study_.tools.values()[series->tool];
        StudyColumn& column = study_.columns.emplace_back(StudyColumn{
            *series, tool, tool, time_limit_among(series->limits, study_.uses_wall_time)});
        column.has_started = started_.contains(series_.at(*series));
        if (siblings.size() == 1) continue;
        std::string distinction = shortened(distinction_of(*series, siblings), 200);
        if (taken.contains(distinction)) distinction += fmt::format(" #{}", taken.size() + 1);
        column.name = fmt::format("{} ({})", tool.value_or("(none)"), distinction);
        taken.insert(std::move(distinction));
      }
    }
    return column_of;
  }

  Study& study_;
  SeriesFinder finder_;
  std::optional<Agreement> agreement_;
  std::map<Series, std::size_t> series_;  // Numbered in order of first appearance.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> numbers_;  // By (input, series).
  std::set<std::size_t> started_;  // The series in which a job started.
  std::vector<CellDraft> drafts_;
  ExternalSort<Figure, std::less<>> figures_;
};

void add_warnings(Study& study) {
  std::vector<std::string>& lines = study.warnings;
  std::ranges::move(study.conditions.warnings(), std::back_inserter(lines));
  std::ranges::move(study.results->extractor().warnings(), std::back_inserter(lines));
  if (study.cells.size() < study.columns.size() * study.inputs.values().size())
    lines.emplace_back(
        "Not every column has a job on every input, so their totals do not compare.");
  std::set<Limits> limits;
  for (const StudyColumn& column : study.columns) {
    if (column.has_started) limits.insert(column.series.limits);
  }
  if (limits.size() > 1)
    lines.emplace_back("The columns have different limits, so their totals do not compare.");
  const auto cells_that = [&](EndKind kind) {
    return std::ranges::count(study.cells, kind, [](const auto& each) { return each.second.kind; });
  };
  if (cells_that(EndKind::cancelled) > 0) {
    lines.emplace_back(
        "The study is unfinished: some jobs were cancelled, and count as errors. Run the batch "
        "again with --resume.");
  }
  if (cells_that(EndKind::succeeded) == 0 && cells_that(EndKind::failed) > 0) {
    lines.emplace_back(
        "No input was solved. If the tools' exit codes are answers, name them when you run the "
        "batch, as in --success 10,20.");
  }
}

}  // namespace

Result<Study> Study::make(Results& results, const StudySettings& settings) {
  Study study{&results, *results.by(), LabelValues({RF_TRY(results.find_label(settings.across))}),
              settings.uses_wall_time};
  if (std::ranges::count(study.tools.names(), study.inputs.name()) > 0)
    return bad_input("--by and --across name the same label; a study takes two");
  if (settings.may_turn && study.tools.values().size() > kMostSideBySide) {
    RF_CHECK(results.for_each([&](const Record& job) -> Status {
      RF_CHECK(study.inputs.add(job));
      return Ok{};
    }));
    if (study.tools.values().size() > study.inputs.values().size())
      std::swap(study.tools, study.inputs);
  }
  std::optional<Agreement> agreement;
  if (!settings.agree.empty()) agreement = RF_TRY(Agreement::about(settings.agree, results));
  StudyBuilder builder(study, RF_TRY(SeriesFinder::survey(results, study.tools, study.inputs)),
                       std::move(agreement));
  RF_CHECK(results.for_each_with_values(
      [&](const Record& job, const Extracted& values) { return builder.add(job, values); }));
  RF_CHECK(builder.finish());
  add_warnings(study);
  return study;
}

}  // namespace ringfence
