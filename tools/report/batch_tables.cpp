#include "tools/report/batch_tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tools/io/console.hpp"

namespace ringfence {
namespace {

/// A table is laid out in memory.
constexpr std::size_t kMostJobsInTable = 10'000;

Table failures_table(const ResultsSummary& summary) {
  Table table{"Failures", {{"job", "end"}}, 2};
  if (summary.failed > summary.first_failures.size())
    table.title = fmt::format("The first {} failures", summary.first_failures.size());
  for (const Record& job : summary.first_failures)
    table.rows.push_back({name_of(job), shortened(describe_end(job), 300)});
  return table;
}

Status write_tables(Results& results, Markup markup, BufferedOutput& out) {
  const ResultsSummary summary = RF_TRY(results.summarise());
  std::string text = render(groups_table(results, summary), markup);
  if (!results.extractor().names().empty())
    text += render(RF_TRY(extracted_table(results, summary)), markup);
  if (summary.failed > 0) text += render(failures_table(summary), markup);
  return out.write(text + render(summary.conditions.sentences(), markup) +
                   render(results.warnings(), markup));
}

}  // namespace

Table groups_table(const Results& results, const ResultsSummary& summary) {
  const LabelValues* by = results.by();
  const std::vector<JobGroup> all{{"all", summary}};
  const std::vector<JobGroup>& groups = by != nullptr ? results.groups() : all;
  Table table{by != nullptr ? "By " + printable(by->name()) : "Totals",
              {{by != nullptr ? shortened(by->name(), 40) : "", "jobs"}}};
  std::vector<EndKind> kinds;
  for (std::size_t index = 0; index < kEndKindNames.size(); ++index) {
    const auto kind = static_cast<EndKind>(index);
    if (kind != EndKind::succeeded && summary.count(kind) == 0) continue;
    kinds.push_back(kind);
    table.rows[0].emplace_back(name_of(kind));
  }
  const TimeColumn wall(summary.wall ? summary.wall->max : 0);
  const TimeColumn cpu(summary.cpu_total);
  table.rows[0].insert(table.rows[0].end(), {wall.heading("wall p50"), wall.heading("wall max"),
                                             cpu.heading("CPU in all"), "peak memory (MiB)"});
  for (const auto& [value, own] : groups) {
    Words& row = table.rows.emplace_back(
        Words{shortened(LabelValues::shown(value), 40), std::to_string(own.jobs)});
    for (const EndKind kind : kinds) row.push_back(std::to_string(own.count(kind)));
    row.insert(row.end(), {own.wall ? wall.cell(own.wall->p50) : "-",
                           own.wall ? wall.cell(own.wall->max) : "-", cpu.cell(own.cpu_total),
                           mebibytes_cell(own.peak_memory)});
  }
  return table;
}

Result<Table> extracted_table(Results& results, const ResultsSummary& summary) {
  const TimeColumn cpu(summary.cpu ? summary.cpu->max : 0);
  const LabelValues* by = results.by();
  Table table{"Extracted", {{"job", "result", cpu.heading("CPU")}}, by != nullptr ? 3U : 2U};
  if (by != nullptr) table.rows[0].insert(table.rows[0].begin() + 1, printable(by->name()));
  for (const std::string& name : results.extractor().names())
    table.rows[0].push_back(printable(name));
  if (summary.jobs > kMostJobsInTable)
    table.title += fmt::format(", from the first {} jobs; --csv has them all", kMostJobsInTable);
  RF_CHECK(results.for_each_with_values([&](const Record& job, const Extracted& values) -> Status {
    if (table.rows.size() > kMostJobsInTable) return Ok{};
    Words& row = table.rows.emplace_back(Words{shortened(job.id, 60)});
    if (by != nullptr)
      row.push_back(shortened(LabelValues::shown(by->values()[by->number_of(job)]), 60));
    row.insert(row.end(), {result_of(job), cpu.cell(cpu_seconds_of(job))});
    for (const auto& value : values) row.push_back(shortened(value.value_or("-"), 300));
    return Ok{};
  }));
  return table;
}

Status markdown_report(Results& results, BufferedOutput& out) {
  return write_tables(results, Markup::markdown, out);
}

Status latex_report(Results& results, BufferedOutput& out) {
  return write_tables(results, Markup::latex, out);
}

}  // namespace ringfence
