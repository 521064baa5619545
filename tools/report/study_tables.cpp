// The forms of a study that people read. They all show the same tables.
#include <fmt/format.h>

#include <algorithm>

#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/plots.hpp"
#include "tools/report/study.hpp"
#include "tools/report/table.hpp"

namespace ringfence {
namespace {

/// A browser holds the whole page in memory.
constexpr std::size_t kMostRowsOnPage = 2000;
constexpr std::size_t kLongestShownText = 300;

std::string capitalised(const std::string& text) {
  return upper_case(text.substr(0, 1)) + text.substr(1);
}

Table totals_table(const Study& study) {
  const auto time_of = [&](const StudyTotal& total) {
    return study.uses_wall_time ? total.solved_wall : total.solved_cpu;
  };
  const bool has_wrong = std::ranges::any_of(
      study.columns, [](const StudyColumn& column) { return column.total.wrong > 0; });
  const TimeColumn times;
  Table table{"Totals",
              {{printable(study.tools.name()), "solved", "at a limit", "wrong", "errors",
                times.heading(study.time_name()), times.heading("PAR-2"), "peak memory (MiB)"}},
              1,
              "totals"};
  for (std::size_t column = 0; column < study.columns.size(); ++column) {
    const StudyTotal& total = study.columns[column].total;
    table.rows.push_back({study.shown_name(column),
                          fmt::format("{} of {}", total.solved, total.inputs()),
                          std::to_string(total.at_a_limit), std::to_string(total.wrong),
                          std::to_string(total.errors), times.cell(time_of(total)),
                          times.cell(total.par2), mebibytes_cell(total.peak_memory)});
  }
  constexpr std::ptrdiff_t kWrongColumn = 3;
  for (Words& row : table.rows) {
    if (!has_wrong) row.erase(row.begin() + kWrongColumn);
  }
  return table;
}

std::string result_for_reader(const StudyCell& cell) {
  if (cell.result == "cpu_time") return "timeout";
  return cell.kind == EndKind::limit ? cell.result + " limit" : cell.result;
}

bool has_tree_memory(const Study& study) {
  return std::ranges::any_of(
      study.cells, [](const auto& each) { return each.second.memory_peak_bytes.has_value(); });
}

Words notes_on_totals(const Study& study) {
  const auto lacks_tree_memory = [](const auto& each) {
    return !each.second.memory_peak_bytes && each.second.max_rss_bytes > 0;
  };
  Words notes{
      fmt::format("The {} is the sum over the solved inputs. PAR-2 adds twice the time limit for "
                  "each unsolved one.",
                  study.time_name())};
  if (std::ranges::any_of(study.cells, lacks_tree_memory))
    notes.emplace_back("The peak memory is that of the largest process.");
  if (study.agreement) notes.push_back(*study.agreement);
  return notes;
}

Table table_of_inputs(const Study& study, std::string title, std::size_t most_rows,
                      const std::function<std::string(const StudyCell&)>& text_of) {
  Table table{std::move(title), {{printable(study.inputs.name())}}, 1, "cells"};
  for (std::size_t column = 0; column < study.columns.size(); ++column)
    table.rows[0].push_back(study.shown_name(column));
  if (study.inputs.values().size() > most_rows)
    table.title += fmt::format(", for the first {} inputs; --csv has them all", most_rows);
  for (std::size_t input = 0; input < std::min(study.inputs.values().size(), most_rows); ++input) {
    Words& row =
        table.rows.emplace_back(Words{shortened(study.shown_input(input), kLongestShownText)});
    if (study.disagreements.contains(input)) row[0] += " (disputed)";
    for (std::size_t column = 0; column < study.columns.size(); ++column) {
      const StudyCell* cell = study.cell(column, input);
      row.push_back(cell != nullptr ? text_of(*cell) : "-");
    }
  }
  return table;
}

/// The times, the memory if it was measured, and each extracted column. Only one table at a time is
/// in memory.
Status write_tables_of_inputs(const Study& study, Markup markup,
                              const std::function<Status(std::string_view)>& write) {
  const auto add = [&](std::string title, const auto& text_of) {
    const std::size_t most = markup == Markup::html ? kMostRowsOnPage : SIZE_MAX;
    return write(render(table_of_inputs(study, std::move(title), most, text_of), markup));
  };
  double longest = 0;
  for (const auto& [place, cell] : study.cells) {
    if (cell.is_solved()) longest = std::max(longest, study.time_of(cell).value_or(0));
  }
  const TimeColumn times(longest);
  RF_CHECK(add(times.heading(capitalised(study.time_name())), [&](const StudyCell& cell) {
    if (cell.is_solved()) return times.cell(study.time_of(cell));
    if (cell.succeeded == 0) return result_for_reader(cell);
    return fmt::format("{} ({} of {} ok)", result_for_reader(cell), cell.succeeded, cell.runs);
  }));
  if (has_tree_memory(study)) {
    RF_CHECK(add("Peak memory (MiB)",
                 [](const StudyCell& cell) { return mebibytes_cell(cell.memory_peak_bytes); }));
  }
  const Words& names = study.results->extractor().names();
  for (std::size_t column = 0; column < names.size(); ++column) {
    RF_CHECK(add(printable(names[column]), [&](const StudyCell& cell) {
      return shortened(cell.values[column].value_or("-"), kLongestShownText);
    }));
  }
  return Ok{};
}

std::string totals_and_disagreements(const Study& study, Markup markup) {
  std::string text = render(totals_table(study), markup) + render(notes_on_totals(study), markup);
  if (study.disagreements.empty()) return text;
  Table table{"Disagreements", {{printable(study.inputs.name()), "answers"}}, 2, "disagreements"};
  for (const auto& [input, answers] : study.disagreements)
    table.rows.push_back({shortened(study.shown_input(input), kLongestShownText), answers});
  return text + render(table, markup);
}

Words warnings_for_reader(const Study& study) {
  Words warnings = study.warnings;
  for (const std::string& damage : study.results->damage()) warnings.push_back(damage + '.');
  return warnings;
}

Result<std::string> first_errors(Results& results) {
  constexpr std::size_t kMostErrorsListed = 10;
  std::size_t errors = 0;
  std::string text;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    if (has_failed(job) && !is_at_a_limit(kind_of(job)) && ++errors <= kMostErrorsListed) {
      text += fmt::format("  {}  {}\n    $ {}\n", name_of(job), shortened(describe_end(job), 300),
                          shortened(command_line(job.argv, job.shell), 200));
      text += last_lines(job.err.kept.value_or(""), 2, "    | ");
    }
    return Ok{};
  }));
  if (errors > kMostErrorsListed)
    text += fmt::format("  and {} more\n", errors - kMostErrorsListed);
  return errors > 0 ? "\nErrors and wrong answers\n" + text : text;
}

Status write_for_paper(const Study& study, Markup markup, BufferedOutput& out) {
  RF_CHECK(out.write(totals_and_disagreements(study, markup)));
  RF_CHECK(out.write(render(study.conditions.sentences(), markup)));
  RF_CHECK(out.write(render(warnings_for_reader(study), markup)));
  return write_tables_of_inputs(study, markup,
                                [&](std::string_view text) { return out.write(text); });
}

/// study.js shows the plot that is chosen.
std::string scatter_section(const Study& study) {
  std::string options;
  std::string figures;
  for (const auto& [across, up] : pairs_to_compare(study)) {
    options += "<option>" +
               xml_text(study.shown_name(across) + " against " + study.shown_name(up)) +
               "</option>";
    figures += fmt::format("<figure class=\"scatter\"{}>{}</figure>\n",
                           figures.empty() ? "" : " hidden", scatter_plot(study, across, up));
  }
  if (options.empty()) return {};
  return "<h2>Scatter plot</h2>\n<p class=\"note\">Above the diagonal, the first of the two took "
         "less time. Point at a dot to name it.</p>\n<select aria-label=\"The two to compare\">" +
         options + "</select>\n" + figures;
}

}  // namespace

Status terminal_study(const Study& study, BufferedOutput& out) {
  // The totals come last, where they are still on the screen.
  RF_CHECK(write_tables_of_inputs(study, Markup::terminal,
                                  [&](std::string_view text) { return out.write(text); }));
  RF_CHECK(out.write(totals_and_disagreements(study, Markup::terminal)));
  RF_CHECK(out.write(join(study.conditions.sentences(), "\n"), "\n"));
  return out.write(RF_TRY(first_errors(*study.results)));
}

Status markdown_study(const Study& study, BufferedOutput& out) {
  return write_for_paper(study, Markup::markdown, out);
}

Status latex_study(const Study& study, BufferedOutput& out) {
  return write_for_paper(study, Markup::latex, out);
}

Status html_study(const Study& study, BufferedOutput& out) {
  std::string body = render(study.conditions.sentences(), Markup::html);
  for (const std::string& warning : warnings_for_reader(study))
    body += "<p class=\"warn\">" + xml_text(warning) + "</p>\n";
  body += totals_and_disagreements(study, Markup::html);
  body +=
      "<h2>Cactus plot</h2>\n<p class=\"note\">A line that is lower and longer is better.</p>\n";
  body += "<figure>" + cactus_plot(study) + "</figure>\n" + scatter_section(study);
  RF_CHECK(write_tables_of_inputs(study, Markup::html, [&](std::string_view text) -> Status {
    body += text;
    return Ok{};
  }));
  return out.write(study_page("Ringfence study: " + study.results->title(), body));
}

}  // namespace ringfence
