#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/support/text.hpp"
#include "tools/io/console.hpp"
#include "tools/report/batch_tables.hpp"
#include "tools/report/formats.hpp"

namespace ringfence {
namespace {

std::string percentiles_text(const ResultsSummary& summary) {
  std::vector<Words> rows{{"", "min", "p50", "p90", "p99", "max"}};
  const auto add = [&](std::string name, const std::optional<Percentiles>& values, auto cell) {
    if (!values) return;
    rows.push_back({std::move(name), cell(values->min), cell(values->p50), cell(values->p90),
                    cell(values->p99), cell(values->max)});
  };
  const TimeColumn times(summary.wall->max);
  const auto time = [&](double seconds) { return times.cell(seconds); };
  add(times.heading("wall"), summary.wall, time);
  add(times.heading("CPU"), summary.cpu, time);
  add("max RSS (MiB)", summary.memory, mebibytes_cell);
  return text_table(rows);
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
      const std::size_t wrong = results.count(EndKind::wrong);
      text += fmt::format("  ({} failed{})", count - succeeded,
                          wrong > 0 ? fmt::format(", {} of them with a wrong answer", wrong) : "");
    }
    text += '\n';
  }
  return text;
}

}  // namespace

Status terminal_report(Results& results, BufferedOutput& out) {
  const Colours colours(out.fd());
  const ResultsSummary summary = RF_TRY(results.summarise());
  std::string text = counts(summary, results.superseded(), colours);
  if (results.by() != nullptr) text += '\n' + text_table(groups_table(results, summary).rows);
  if (!results.extractor().names().empty()) {
    const Table table = RF_TRY(extracted_table(results, summary));
    text += '\n' + colours.strong(table.title) + '\n' + text_table(table.rows, table.text_columns);
  }
  if (summary.wall) {
    text += '\n' + percentiles_text(summary);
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
    text += fmt::format(
        "  {}  {}{}\n    $ {}\n", name_of(job), colours.bad(shortened(describe_end(job), 300)),
        job.final ? "" : " (awaits a retry)", shortened(command_line(job.argv, job.shell), 200));
    text += last_lines(job.err.kept.value_or(""), 5, "    | ");
  }
  if (summary.failed > summary.first_failures.size()) {
    text += fmt::format("  and {} more; --csv has them all\n",
                        summary.failed - summary.first_failures.size());
  }
  return out.write(text);
}

}  // namespace ringfence
