#include "tools/report/plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>

#include "core/support/path.hpp"
#include "tools/io/console.hpp"
#include "tools/io/replace_file.hpp"
#include "tools/report/svg.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostLines = 40;
/// Up to this many columns, every pair gets a scatter plot. Beyond, each is compared with the
/// first.
constexpr std::size_t kMostComparedInPairs = 12;
/// A time of 0 has no place on a logarithmic axis.
constexpr double kShortestDrawn = 1e-4;

std::optional<double> time_to_draw(const Study& study, const StudyCell* cell) {
  if (cell == nullptr || !cell->is_solved()) return std::nullopt;
  return std::max(study.time_of(*cell).value_or(0), kShortestDrawn);
}

std::vector<double> sorted_times(const Study& study, std::size_t column) {
  std::vector<double> times;
  for (std::size_t input = 0; input < study.inputs.values().size(); ++input) {
    if (const auto time = time_to_draw(study, study.cell(column, input))) times.push_back(*time);
  }
  std::ranges::sort(times);
  return times;
}

/// The least and the most that an axis must show: the times of these columns, and their limits.
std::pair<double, double> range_of(const Study& study, const std::vector<std::size_t>& columns) {
  std::vector<double> ends;
  for (const std::size_t column : columns) {
    if (const auto times = sorted_times(study, column); !times.empty())
      ends.insert(ends.end(), {times.front(), times.back()});
    if (const auto& limit = study.columns[column].limit)
      ends.push_back(std::max(limit->seconds, kShortestDrawn));
  }
  if (ends.empty()) return {1, 1};
  return {std::ranges::min(ends), std::ranges::max(ends)};
}

std::string name_of_limit(const TimeLimit& limit) {
  return (limit.key == "timeout" ? "time limit: " : "CPU time limit: ") +
         describe_limit(limit.key, limit.seconds);
}

void add_cactus_line(Plot& plot, const std::vector<PlotPoint>& all, const PlotStyle& style) {
  constexpr std::size_t kMostCorners = 1000;
  constexpr std::size_t kMostMarkers = 40;
  const auto thinned = [&](std::size_t most) {
    std::vector<PlotPoint> points;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (index % (all.size() / most + 1) == 0 || index + 1 == all.size())
        points.push_back(all[index]);
    }
    return points;
  };
  plot.add_line(thinned(kMostCorners), style);
  for (const PlotPoint& point : thinned(kMostMarkers)) plot.add_marker(point, style);
}

/// The kinds of point in a scatter plot. Where points coincide, the last kind shows.
constexpr std::array<std::pair<const char*, const char*>, 4> kPointKinds{
    {{"solved by both", "#2f6fb0"},
     {"at a limit", "#b36b00"},
     {"error", "#555555"},
     {"wrong answer", "#c62828"}}};

std::size_t kind_of_point(const StudyCell& cell) {
  if (cell.is_solved()) return 0;
  if (is_at_a_limit(cell.kind)) return 1;
  return cell.kind == EndKind::wrong ? 3 : 2;
}

/// The inputs whose points fall on one spot.
struct Spot {
  PlotPoint at;
  std::size_t count = 0;
  std::size_t kind = 0;
  std::string names;
};

/// Gathers points so that no marker covers another.
class Spots {
 public:
  /// Among many points, the spots are wider, or their counts would cover one another.
  explicit Spots(std::size_t points) : reach_((points > 300 ? 14 : 5) / Plot::kHeight) {}

  void add(PlotPoint at, std::size_t kind, const std::string& name) {
    constexpr std::size_t kMostNamed = 5;
    auto spot = std::ranges::find_if(spots_, [&](const Spot& other) {
      return std::abs(other.at.x - at.x) < reach_ && std::abs(other.at.y - at.y) < reach_;
    });
    if (spot == spots_.end()) spot = spots_.insert(spot, {at});
    spot->kind = std::max(spot->kind, kind);
    if (++spot->count <= kMostNamed + 1)
      spot->names += (spot->count > 1 ? ", " : "") + (spot->count > kMostNamed ? "..." : name);
  }

  const std::vector<Spot>& all() const { return spots_; }

 private:
  double reach_;
  std::vector<Spot> spots_;
};

std::string part_of_file_name(const std::string& name) {
  std::string part;
  for (const char letter : name.substr(0, 60)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      part += letter;
    } else if (!part.empty() && part.back() != '_') {
      part += '_';
    }
  }
  return part.ends_with('_') ? part.substr(0, part.size() - 1) : part;
}

}  // namespace

std::string cactus_plot(const Study& study) {
  std::vector<std::size_t> columns(std::min(study.columns.size(), kMostLines));
  std::iota(columns.begin(), columns.end(), 0);
  const auto [low, high] = range_of(study, columns);
  PlotAxis x = PlotAxis::linear(static_cast<double>(study.inputs.values().size()), true);
  PlotAxis y = high > 30 * low ? PlotAxis::logarithmic(low, high) : PlotAxis::linear(high, false);
  x.title = "inputs solved";
  if (columns.size() < study.columns.size())
    x.title += fmt::format(", by the first {} of {}", columns.size(), study.columns.size());
  y.title = study.time_name() + " (s)";
  Plot plot("Cactus plot", 480, x, y);
  std::set<double> limits;
  for (const std::size_t column : columns) {
    const auto& limit = study.columns[column].limit;
    if (limit && limits.insert(limit->seconds).second)
      plot.add_limit(y.place_of(std::max(limit->seconds, low)), false, name_of_limit(*limit));
    const PlotStyle style{colour_for(study.columns[column].tool.value_or("")), column};
    std::vector<PlotPoint> points;
    for (const double time : sorted_times(study, column))
      points.push_back({x.place_of(static_cast<double>(points.size() + 1)), y.place_of(time)});
    add_cactus_line(plot, points, style);
    plot.add_to_legend(study.shown_name(column), style, true);
  }
  return plot.finish();
}

std::string scatter_plot(const Study& study, std::size_t across, std::size_t up) {
  const auto [low, high] = range_of(study, {across, up});
  PlotAxis axis = PlotAxis::logarithmic(low, high);
  axis.band = "unsolved";
  const auto axis_of = [&](std::size_t column) {
    PlotAxis named = axis;
    named.title = shortened(study.shown_name(column), 34) + ": " + study.time_name() + " (s)";
    return named;
  };
  Plot plot("Scatter plot", Plot::kHeight, axis_of(across), axis_of(up));
  plot.add_diagonal();
  for (const std::size_t column : {across, up}) {
    if (const auto& limit = study.columns[column].limit)
      plot.add_limit(axis.place_of(std::max(limit->seconds, low)), column == across,
                     name_of_limit(*limit));
  }
  const auto place_of = [&](const StudyCell* cell) {
    const auto time = time_to_draw(study, cell);
    return time ? axis.place_of(*time) : PlotAxis::kBandPlace;
  };
  Spots spots(study.inputs.values().size());
  for (std::size_t input = 0; input < study.inputs.values().size(); ++input) {
    const StudyCell* first = study.cell(across, input);
    const StudyCell* second = study.cell(up, input);
    if (first == nullptr || second == nullptr) continue;
    const std::size_t kind = std::max(kind_of_point(*first), kind_of_point(*second));
    spots.add({place_of(first), place_of(second)}, kind, shortened(study.shown_input(input), 80));
  }
  std::set<std::size_t> kinds;
  for (const Spot& spot : spots.all()) {
    plot.add_marker(spot.at, {kPointKinds.at(spot.kind).second, spot.kind}, spot.names);
    kinds.insert(spot.kind);
  }
  for (const Spot& spot : spots.all()) {
    if (spot.count > 1) plot.add_count(spot.at, spot.count);
  }
  for (const std::size_t kind : kinds)
    plot.add_to_legend(kPointKinds.at(kind).first, {kPointKinds.at(kind).second, kind}, false);
  return plot.finish();
}

std::vector<std::pair<std::size_t, std::size_t>> pairs_to_compare(const Study& study) {
  const std::size_t columns = std::min(study.columns.size(), kMostLines);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t across = 0; across < (columns > kMostComparedInPairs ? 1 : columns); ++across) {
    for (std::size_t up = across + 1; up < columns; ++up) pairs.emplace_back(across, up);
  }
  return pairs;
}

Status save_plots(const Study& study, const std::string& directory) {
  std::error_code problem;
  std::filesystem::create_directories(directory, problem);
  if (problem) return os_error(Stage::output, "make the directory", directory, problem.value());
  RF_CHECK(save_file(join_path(directory, "cactus.svg"), cactus_plot(study)));
  std::set<std::string> names;
  for (const auto& [across, up] : pairs_to_compare(study)) {
    std::string name = fmt::format("scatter-{}-{}", part_of_file_name(study.shown_name(across)),
                                   part_of_file_name(study.shown_name(up)));
    if (!names.insert(lower_case(name)).second) name += fmt::format("-{}-{}", across + 1, up + 1);
    RF_CHECK(save_file(join_path(directory, name + ".svg"), scatter_plot(study, across, up)));
  }
  return Ok{};
}

}  // namespace ringfence
