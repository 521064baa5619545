#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/support/text.hpp"
#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/results.hpp"

namespace ringfence {
namespace {

std::string percentile_row(std::string_view name, const std::optional<Percentiles>& values,
                           std::string (*show)(double)) {
  if (!values) return {};
  return fmt::format("  {:<8}{:>12}{:>12}{:>12}{:>12}{:>12}\n", name, show(values->min),
                     show(values->p50), show(values->p90), show(values->p99), show(values->max));
}

std::string counts(const ResultsSummary& results, std::size_t superseded, const Colours& colours) {
  const std::size_t failed = results.failed;
  const std::size_t cancelled = results.count(Outcome::cancelled);
  const std::size_t succeeded = results.succeeded();
  std::string text = colours.strong(counted(results.jobs, "job"));
  if (const auto span = results.span) text += " over " + human_time(*span);
  text += ": " + colours.good(fmt::format("{} succeeded", succeeded));
  if (failed > 0) text += ", " + colours.bad(fmt::format("{} failed", failed));
  if (cancelled > 0) text += ", " + colours.warning(fmt::format("{} cancelled", cancelled));
  if (superseded > 0) text += " (" + counted(superseded, "earlier record") + " left out)";
  text += '\n';
  for (const Outcome outcome : kAllOutcomes) {
    const std::size_t count = results.count(outcome);
    if (count == 0) continue;
    text += fmt::format("  {:<15}{:>7}", to_string(outcome), count);
    if (outcome == Outcome::exited && count > succeeded) {
      text += fmt::format("  ({} not with 0)", count - succeeded);
    }
    text += '\n';
  }
  return text;
}

std::string groups_table(const Results& results) {
  std::vector<Words> rows{{shortened(results.by()->name(), 40), "jobs"}};
  std::vector<EndKind> kinds;
  for (std::size_t index = 0; index < kEndKindNames.size(); ++index) {
    const auto kind = static_cast<EndKind>(index);
    const auto has_it = [&](const JobGroup& group) { return group.summary.count(kind) > 0; };
    if (kind != EndKind::succeeded && std::ranges::none_of(results.groups(), has_it)) continue;
    kinds.push_back(kind);
    rows[0].emplace_back(name_of(kind));
  }
  rows[0].insert(rows[0].end(), {"wall p50", "wall max", "CPU in all", "max RSS"});
  for (const auto& [value, summary] : results.groups()) {
    Words& row = rows.emplace_back(
        Words{shortened(LabelValues::shown(value), 40), std::to_string(summary.jobs)});
    for (const EndKind kind : kinds) row.push_back(std::to_string(summary.count(kind)));
    row.insert(row.end(),
               {summary.wall ? human_time(summary.wall->p50) : "-",
                summary.wall ? human_time(summary.wall->max) : "-", human_time(summary.cpu_total),
                summary.memory ? human_size(summary.memory->max) : "-"});
  }
  return text_table(rows);
}

}  // namespace

Status terminal_report(Results& results, BufferedOutput& out) {
  const Colours colours(out.fd());
  const ResultsSummary summary = RF_TRY(results.summarise());
  std::string text = counts(summary, results.superseded(), colours);
  if (results.by() != nullptr) text += '\n' + groups_table(results);
  if (const auto wall = summary.wall) {
    text += fmt::format("\n{:<10}{:>12}{:>12}{:>12}{:>12}{:>12}\n", "", "min", "p50", "p90", "p99",
                        "max");
    text += percentile_row("wall", wall, human_time) +
            percentile_row("CPU", summary.cpu, human_time) +
            percentile_row("max RSS", summary.memory, human_size);
    text += '\n' + colours.strong("Slowest") + '\n';
    for (const Record& job :
         std::span(summary.slowest).first(std::min<std::size_t>(summary.slowest.size(), 5))) {
      text += fmt::format("  {:>10}  {}  {}\n", human_time(in_seconds(*job.wall)),
                          shortened(job.id, 30), shortened(command_line(job.argv, job.shell), 70));
    }
  }
  if (summary.failed == 0) return out.write(text);
  text += '\n' + colours.strong("Failures") + '\n';
  for (const Record& job : summary.first_failures) {
    text += fmt::format("  {}  {}{}\n    $ {}\n", shortened(job.id, 60),
                        colours.bad(shortened(describe_end(job), 300)),
                        job.final ? "" : " (awaits a retry)",
                        shortened(command_line(job.argv, job.shell), 200));
    text += last_lines(job.err.kept.value_or(""), 5, "    | ");
  }
  if (summary.failed > summary.first_failures.size()) {
    text += fmt::format("  and {} more; --csv has them all\n",
                        summary.failed - summary.first_failures.size());
  }
  return out.write(text);
}

}  // namespace ringfence
