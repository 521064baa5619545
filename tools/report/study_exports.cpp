// The forms of a study that other programs read.
#include <fmt/format.h>

#include "core/support/json_writer.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/study.hpp"

namespace ringfence {
namespace {

void write_total(JsonWriter& json, const StudyColumn& column) {
  const StudyTotal& total = column.total;
  json.open('{').field("by", column.name).field("solved", total.solved);
  json.field("at_a_limit", total.at_a_limit).field("wrong", total.wrong);
  json.field("errors", total.errors).field("solved_cpu_s", total.solved_cpu);
  json.field("solved_wall_s", total.solved_wall).field("par2_s", total.par2);
  json.field("peak_memory_bytes", total.peak_memory).field("value", column.tool);
  json.field("labels", column.series.labels).field("limits", column.series.limits).close('}');
}

void write_cell(JsonWriter& json, const Study& study, std::size_t input, std::size_t column) {
  const StudyCell& cell = *study.cell(column, input);
  json.open('{').field("by", study.columns[column].name);
  json.field("across", study.inputs.values()[input]);
  json.field("kind", name_of(cell.kind)).field("result", cell.result);
  json.field("runs", cell.runs).field("succeeded", cell.succeeded);
  json.field("cpu_s", cell.cpu).field("wall_s", cell.wall);
  json.field("max_rss_bytes", cell.max_rss_bytes);
  json.field("memory_peak_bytes", cell.memory_peak_bytes);
  write_extracted(json.key("extracted"), study.results->extractor().names(), cell.values);
  json.close('}');
}

}  // namespace

Status json_study(const Study& study, BufferedOutput& out) {
  JsonWriter json;
  json.open('{').field("by", study.tools.name()).field("across", study.inputs.name());
  study.conditions.write(json);
  json.field("warnings", study.warnings).key("totals").open('[');
  for (const StudyColumn& column : study.columns) write_total(json, column);
  json.close(']');
  if (study.agreement) {
    json.field("agreement", study.agreement).key("disagreements").open('[');
    for (const auto& [input, answers] : study.disagreements)
      json.open('{')
          .field("across", study.inputs.values()[input])
          .field("answers", answers)
          .close('}');
    json.close(']');
  }
  json.key("cells").open('[');
  for (const auto& [place, cell] : study.cells) {
    write_cell(json, study, place.first, place.second);
    RF_CHECK(out.write(json.take()));
  }
  return out.write(json.close(']').close('}').take(), "\n");
}

Status csv_study(const Study& study, BufferedOutput& out) {
  const Words& extracted = study.results->extractor().names();
  Words parts{"result", study.uses_wall_time ? "wall_s" : "cpu_s"};
  parts.insert(parts.end(), extracted.begin(), extracted.end());
  Words row{study.inputs.name()};
  for (std::size_t column = 0; column < study.columns.size(); ++column) {
    for (const std::string& part : parts) row.push_back(study.shown_name(column) + ' ' + part);
  }
  if (study.agreement) row.emplace_back("disagreement");
  RF_CHECK(out.write(csv_row(row)));
  for (std::size_t input = 0; input < study.inputs.values().size(); ++input) {
    row = {study.inputs.values()[input].value_or("")};
    for (std::size_t column = 0; column < study.columns.size(); ++column) {
      if (const StudyCell* cell = study.cell(column, input)) {
        const auto time = study.time_of(*cell);
        row.insert(row.end(), {cell->result, time ? fmt::format("{:.6f}", *time) : ""});
        for (const auto& value : cell->values) row.push_back(value.value_or(""));
      }
      row.resize(1 + (column + 1) * parts.size());
    }
    if (study.agreement)
      row.push_back(study.disagreements.contains(input) ? study.disagreements.at(input) : "");
    RF_CHECK(out.write(csv_row(row)));
  }
  return Ok{};
}

}  // namespace ringfence
