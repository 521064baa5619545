// A benchmark's results as hyperfine exports them, with the verdict.
#include <fmt/format.h>

#include <algorithm>

#include "core/support/json_writer.hpp"
#include "tools/measure/gate.hpp"
#include "tools/measure/presentation.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/svg.hpp"
#include "tools/report/table.hpp"

namespace ringfence {
namespace {

/// hyperfine's columns, in its order. The values are empty if no run was measured.
std::vector<std::pair<const char*, std::optional<double>>> figures_of(const Measurement& each) {
  const auto of = [&](auto statistic, Sample values) {
    return each.times.empty() ? std::nullopt : std::optional<double>(statistic(values));
  };
  return {{"mean", of(mean, each.times)},
          {"stddev", standard_deviation(each.times)},
          {"median", of(median, each.times)},
          {"user", of(mean, each.user)},
          {"system", of(mean, each.system)},
          {"min", of([](Sample values) { return std::ranges::min(values); }, each.times)},
          {"max", of([](Sample values) { return std::ranges::max(values); }, each.times)}};
}

std::string_view metric_of(const Benchmark& benchmark) {
  return kMetricNames.at(static_cast<std::size_t>(benchmark.metric));
}

bool has_verdicts(const Benchmark& benchmark) {
  return benchmark.has_baseline || benchmark.measurements.front().candidate.is_reference;
}

std::string verdict_cell(const Measurement& each, const Benchmark& benchmark) {
  if (each.failure) return "failed";
  if (each.candidate.is_reference) return "reference";
  return each.judgement ? lower_case(verdict_on(*each.judgement, benchmark.metric)) : "incomplete";
}

/// The table's rows. If there are verdicts, commands without a measured run are listed too.
std::vector<const Measurement*> rows_of(const Benchmark& benchmark, bool by_mean) {
  std::vector<const Measurement*> rows = in_order(benchmark, by_mean);
  for (const Measurement& each : benchmark.measurements) {
    if (each.times.empty() && has_verdicts(benchmark)) rows.push_back(&each);
  }
  return rows;
}

void write_ratio(JsonWriter& json, std::string_view name, const std::string& to,
                 const Ratio& ratio) {
  json.key(name).open('{').field("to", to).field("value", ratio.value);
  json.field("low", ratio.low).field("high", ratio.high).close('}');
}

void write_result(JsonWriter& json, const Measurement& each, const Benchmark& benchmark,
                  const Measurement* best) {
  json.open('{').field("command", each.candidate.name);
  for (const auto& [name, figure] : figures_of(each)) json.field(name, figure);
  json.field("times", each.times).field("memory_usage_byte", each.memory);
  json.field("exit_codes", each.exit_codes);
  json.field("parameters", each.candidate.parameters);
  json.field("user_times", each.user).field("system_times", each.system);
  if (const auto ratio = relative_of(each, benchmark, best))
    write_ratio(json, "ratio",
                each.candidate.reference ? each.judgement->against : best->candidate.name, *ratio);
  if (benchmark.has_baseline && each.judgement && each.judgement->ratio)
    write_ratio(json, "baseline_ratio", each.judgement->against, *each.judgement->ratio);
  if (has_verdicts(benchmark)) json.field("verdict", verdict_cell(each, benchmark));
  json.field("pattern", each.candidate.pattern);
  json.field("colour", colour_for(each.candidate.pattern));
  json.field("failure", each.failure).field("warnings", warnings_on(each, benchmark)).close('}');
}

Words csv_verdict(const Measurement& each, const Benchmark& benchmark) {
  Words cells{verdict_cell(each, benchmark),     std::string(metric_of(benchmark)), "", "", "",
              verdict_on(benchmark).value_or("")};
  if (!each.judgement || !each.judgement->ratio) return cells;
  std::size_t place = 2;
  for (const auto part : {&Ratio::value, &Ratio::low, &Ratio::high})
    cells[place++] = fmt::format("{}", *each.judgement->ratio.*part);
  return cells;
}

}  // namespace

std::string benchmark_json(const Benchmark& benchmark) {
  JsonWriter json;
  json.open('{').key("results").open('[');
  const BestRivals rivals = best_rivals_of(benchmark);
  // hyperfine's scripts expect numbers in every result, so commands with no run go in "unmeasured".
  for (const Measurement* each : in_order(benchmark, false))
    write_result(json, *each, benchmark, rivals.at(each));
  json.close(']').key("unmeasured").open('[');
  for (const Measurement& each : benchmark.measurements) {
    if (!each.times.empty()) continue;
    json.open('{').field("command", each.candidate.name);
    json.field("parameters", each.candidate.parameters);
    if (has_verdicts(benchmark)) json.field("verdict", verdict_cell(each, benchmark));
    json.field("failure", each.failure).close('}');
  }
  json.close(']').field("conclusions", conclusions_of(benchmark)).field("seed", benchmark.seed);
  json.field("order", std::string_view(benchmark.interleaved ? "interleaved" : "blocks"));
  json.field("metric", metric_of(benchmark)).field("judgements", judgements_of(benchmark));
  json.field("fail_above", benchmark.fail_above).field("verdict", verdict_on(benchmark));
  benchmark.conditions.write(json);
  json.field("conditions", benchmark.conditions.sentences()).field("success", benchmark.success);
  json.field("warnings", benchmark.conditions.warnings());
  return json.field("shell_start", benchmark.shell_start).close('}').take() + '\n';
}

std::string benchmark_csv(const Benchmark& benchmark) {
  Words heading{"command"};
  const Measurement& first = benchmark.measurements.front();
  for (const auto& [name, figure] : figures_of(first)) heading.emplace_back(name);
  for (const auto& [name, value] : first.candidate.parameters)
    heading.push_back("parameter_" + name);
  if (has_verdicts(benchmark))
    heading.insert(heading.end(),
                   {"verdict", "metric", "ratio", "ratio_low", "ratio_high", "gate"});
  std::string csv = csv_row(heading);
  for (const Measurement* each : rows_of(benchmark, false)) {
    Words cells{each->candidate.name};
    for (const auto& [name, figure] : figures_of(*each))
      cells.push_back(each->times.empty() ? "" : fmt::format("{}", figure.value_or(0)));
    for (const auto& [name, value] : each->candidate.parameters) cells.push_back(value);
    if (has_verdicts(benchmark))
      std::ranges::move(csv_verdict(*each, benchmark), std::back_inserter(cells));
    csv += csv_row(cells);
  }
  return csv;
}

std::string benchmark_markdown(const Benchmark& benchmark) {
  using enum Look::TimeUnit;
  const BestRivals rivals = best_rivals_of(benchmark);
  const auto by_mean = in_order(benchmark, true);
  const Look::TimeUnit unit = benchmark.look.unit.value_or(
      !by_mean.empty() && mean(by_mean[0]->times) >= 1 ? second : millisecond);
  const auto show = [&](double time) {
    return unit == second ? fmt::format("{:.3f}", time)
                          : fmt::format("{:.1f}", time * (unit == millisecond ? 1e3 : 1e6));
  };
  const bool is_judged = has_verdicts(benchmark);
  std::string table = fmt::format(
      "| Command | Mean [{0}] | Min [{0}] | Max [{0}] | Relative{1} "
      "|{2}\n|:---|---:|---:|---:|---:|{3}\n",
      std::array{"µs", "ms", "s"}.at(static_cast<std::size_t>(unit)),
      benchmark.metric == Metric::wall ? "" : fmt::format(" {}", metric_of(benchmark)),
      is_judged ? " Verdict |" : "", is_judged ? ":---|" : "");
  for (const Measurement* each :
       rows_of(benchmark, benchmark.look.sorting == Look::Sorting::mean)) {
    if (each->times.empty()) {
      table += fmt::format("| {} | | | | | {} |\n", markdown_code(each->candidate.name),
                           verdict_cell(*each, benchmark));
      continue;
    }
    const Measurement* best = rivals.at(each);
    const bool is_unit =
        each->candidate.is_reference || (each == best && !each->candidate.reference);
    std::string relative = is_unit ? "1.00" : "";
    if (const auto ratio = relative_of(*each, benchmark, best))
      relative = fmt::format("{:.2f} ({:.2f} to {:.2f})", ratio->value, ratio->low, ratio->high);
    const auto deviation = standard_deviation(each->times);
    const auto [low, high] = std::ranges::minmax(each->times);
    table += fmt::format("| {} | {}{} | {} | {} | {} |{}\n", markdown_code(each->candidate.name),
                         show(mean(each->times)), deviation ? " ± " + show(*deviation) : "",
                         show(low), show(high), relative,
                         is_judged ? ' ' + verdict_cell(*each, benchmark) + " |" : "");
  }
  if (const auto verdict = verdict_on(benchmark))
    table += fmt::format("\nVerdict at {:g}%: **{}**\n", *benchmark.fail_above * 100, *verdict);
  const auto has_failures = [](const Measurement& each) { return each.failed_runs > 0; };
  if (is_judged && std::ranges::any_of(benchmark.measurements, has_failures))
    table += "\nSome runs failed, and `-i` counts them.\n";
  return table + '\n' + render(benchmark.conditions.sentences(), Markup::markdown) +
         render(benchmark.conditions.warnings(), Markup::markdown);
}

std::string benchmark_html(const Benchmark& benchmark) {
  Benchmark shown = benchmark;
  for (Measurement& each : shown.measurements) {
    each.candidate.name = printable(each.candidate.name);
    each.candidate.pattern = printable(each.candidate.pattern);
  }
  return html_page(PageKind::benchmark, "Ringfence benchmark", benchmark_json(shown));
}

}  // namespace ringfence
