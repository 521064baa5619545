#include "tools/report/study.hpp"

#include <algorithm>

#include "tools/io/console.hpp"
#include "tools/results/quantile.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostCells = 500'000;
constexpr std::size_t kMostSideBySide = 8;

struct CellTimes {
  std::vector<double> cpu, wall;
};

void add_run(const Record& job, StudyCell& cell, CellTimes& times) {
  const EndKind kind = kind_of(job);
  ++cell.runs;
  if (job.succeeded()) ++cell.succeeded;
  if (cell.kind == EndKind::succeeded && kind != cell.kind) {
    cell.kind = kind;
    cell.result = result_of(job);
    times = {};
  }
  cell.max_rss_bytes = std::max(cell.max_rss_bytes, job.max_rss_bytes.value_or(0));
  if (kind != cell.kind) return;
  if (const auto cpu = cpu_seconds_of(job)) times.cpu.push_back(*cpu);
  if (job.wall) times.wall.push_back(in_seconds(*job.wall));
}

std::optional<double> median_if_any(std::vector<double>& values) {
  std::ranges::sort(values);
  return values.empty() ? std::nullopt : std::optional(quantile(values, 0.5));
}

}  // namespace

Result<Study> Study::make(Results& results, const std::string& across) {
  Study study{&results, LabelValues(RF_TRY(results.find_label(across)))};
  if (study.across.name() == results.by()->name())
    return bad_input("--by and --across name the same label; a study takes two");
  std::map<std::pair<std::size_t, std::size_t>, CellTimes> times;
  bool shares_a_position = false;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    const std::pair place(RF_TRY(study.across.add(job)), results.by()->number_of(job));
    StudyCell& cell = study.cells[place];
    shares_a_position |= cell.runs > 0 && cell.last_seq == job.seq;
    cell.last_seq = job.seq;
    add_run(job, cell, times[place]);
    if (study.across.values().size() * results.groups().size() <= kMostCells) return Ok{};
    return bad_input("the table would have over 500,000 cells; use --csv without --across");
  }));
  if (shares_a_position) {
    say("some jobs of one position and the same two labels count as repeats; if one only replaces "
        "another that you changed, run the batch again with --overwrite");
  }
  for (auto& [place, each] : times) {
    study.cells[place].cpu = median_if_any(each.cpu);
    study.cells[place].wall = median_if_any(each.wall);
  }
  return study;
}

bool Study::reads_better_turned() const {
  return results->groups().size() > std::max(kMostSideBySide, across.values().size());
}

}  // namespace ringfence
