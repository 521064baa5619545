#include <fmt/format.h>

#include "core/support/json_writer.hpp"
#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/study.hpp"

namespace ringfence {
namespace {

/// The totals over all the cells of one label value.
struct StudyTotal {
  void add(const StudyCell* cell) {
    if (cell == nullptr) return;
    ++(cell->kind == EndKind::succeeded ? solved : is_at_a_limit(cell->kind) ? at_a_limit : others);
    if (cell->kind == EndKind::succeeded) cpu += cell->cpu.value_or(0);
  }

  std::size_t solved = 0;
  std::size_t at_a_limit = 0;
  std::size_t others = 0;
  double cpu = 0;  // The CPU seconds of the solved cells.
};

std::string cell_text(const StudyCell* cell) {
  if (cell == nullptr) return "-";
  std::string text = cell->result;
  if (cell->succeeded > 0 && cell->succeeded < cell->runs)
    text += fmt::format(" ({} of {} ok)", cell->succeeded, cell->runs);
  return fmt::format("{} {:>9}", text, cell->cpu ? human_time(*cell->cpu) : "-");
}

std::string study_json(const Study& study, bool is_for_people) {
  const LabelValues& by = *study.results->by();
  const auto value = [&](const LabelValues::Value& given) {
    return is_for_people ? LabelValues::shown(given) : given;
  };
  JsonWriter json;
  json.open('{').field("by", by.name()).field("across", study.across.name());
  if (is_for_people)
    json.field("turned", study.reads_better_turned()).field("damage", study.results->damage());
  json.key("totals").open('[');
  for (std::size_t column = 0; column < by.values().size(); ++column) {
    StudyTotal total;
    for (std::size_t row = 0; row < study.across.values().size(); ++row)
      total.add(study.cell(column, row));
    json.open('{').field("by", value(by.values()[column])).field("solved", total.solved);
    json.field("at_a_limit", total.at_a_limit)
        .field("errors", total.others)
        .field("solved_cpu_s", total.cpu)
        .close('}');
  }
  json.close(']').key("cells").open('[');
  for (const auto& [place, cell] : study.cells) {
    json.open('{')
        .field("by", value(by.values()[place.second]))
        .field("across", value(study.across.values()[place.first]));
    json.field("kind", name_of(cell.kind))
        .field("result", cell.result)
        .field("runs", cell.runs)
        .field("succeeded", cell.succeeded);
    json.field("cpu_s", cell.cpu)
        .field("wall_s", cell.wall)
        .field("max_rss_bytes", cell.max_rss_bytes)
        .close('}');
  }
  return json.close(']').close('}').take();
}

Result<std::string> first_errors(Results& results) {
  constexpr std::size_t kMostErrorsListed = 10;
  std::size_t errors = 0;
  std::string text;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    if (has_failed(job) && !is_at_a_limit(kind_of(job)) && ++errors <= kMostErrorsListed) {
      text += fmt::format("  {}\n    $ {}\n", shortened(describe_end(job), 300),
                          shortened(command_line(job.argv, job.shell), 200));
      text += last_lines(job.err.kept.value_or(""), 2, "    | ");
    }
    return Ok{};
  }));
  if (errors > kMostErrorsListed)
    text += fmt::format("  and {} more\n", errors - kMostErrorsListed);
  return errors > 0 ? "\nErrors\n" + text : text;
}

}  // namespace

Status terminal_study(const Study& study, BufferedOutput& out) {
  const bool is_turned = study.reads_better_turned();
  const LabelValues& columns = is_turned ? study.across : *study.results->by();
  const LabelValues& lines = is_turned ? *study.results->by() : study.across;
  std::vector<Words> rows{{shortened(lines.name(), 40)}};
  for (const auto& value : columns.values())
    rows[0].push_back(shortened(LabelValues::shown(value), 30));
  std::vector<StudyTotal> totals(columns.values().size());
  for (std::size_t line = 0; line < lines.values().size(); ++line) {
    Words& row = rows.emplace_back(Words{shortened(LabelValues::shown(lines.values()[line]), 60)});
    for (std::size_t column = 0; column < totals.size(); ++column) {
      const StudyCell* cell = is_turned ? study.cell(line, column) : study.cell(column, line);
      row.push_back(cell_text(cell));
      totals[column].add(cell);
    }
  }
  std::vector<Words> foot{
      {}, {"solved"}, {"at a limit"}, {"errors or cancelled"}, {"CPU time of the solved"}};
  for (const StudyTotal& total : totals) {
    foot[1].push_back(
        fmt::format("{} of {}", total.solved, total.solved + total.at_a_limit + total.others));
    foot[2].push_back(std::to_string(total.at_a_limit));
    foot[3].push_back(std::to_string(total.others));
    foot[4].push_back(human_time(total.cpu));
  }
  rows.insert(rows.end(), foot.begin(), foot.end());
  const std::string title = "Outcome and CPU time, by " + printable(columns.name()) + " across " +
                            printable(lines.name());
  return out.write(Colours(out.fd()).strong(title) + '\n' + text_table(rows) +
                   RF_TRY(first_errors(*study.results)));
}

Status json_study(const Study& study, BufferedOutput& out) {
  return out.write(study_json(study, false), "\n");
}

Status csv_study(const Study& study, BufferedOutput& out) {
  const auto& columns = study.results->by()->values();
  Words cells{study.across.name()};
  for (const auto& value : columns) {
    for (const char* part : {" result", " cpu_s"})
      cells.push_back(LabelValues::shown(value) + part);
  }
  RF_CHECK(out.write(csv_row(cells)));
  for (std::size_t row = 0; row < study.across.values().size(); ++row) {
    cells = {study.across.values()[row].value_or("")};
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const StudyCell* cell = study.cell(column, row);
      cells.push_back(cell != nullptr ? cell->result : "");
      cells.push_back(cell != nullptr && cell->cpu ? fmt::format("{:.6f}", *cell->cpu) : "");
    }
    RF_CHECK(out.write(csv_row(cells)));
  }
  return Ok{};
}

Status html_study(const Study& study, BufferedOutput& out) {
  return out.write(html_page(PageKind::study, "Ringfence study: " + study.results->title(),
                             study_json(study, true)));
}

}  // namespace ringfence
