// A benchmark's results, for people and as hyperfine exports them.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/support/json_writer.hpp"
#include "tools/cli/console.hpp"
#include "tools/measure/measurement.hpp"
#include "tools/measure/statistics.hpp"
#include "tools/report/escapes.hpp"
#include "tools/report/page.hpp"

namespace ringfence {
namespace {

const Measurement* fastest_of(const Benchmark& benchmark) {
  const Measurement* fastest = nullptr;
  for (const Measurement& each : benchmark.measurements) {
    if (each.times.empty() || each.failure) continue;
    if (fastest == nullptr || mean(each.times) < mean(fastest->times)) fastest = &each;
  }
  return fastest;
}

/// hyperfine's columns, in its order. All are empty if there is no run.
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

std::string small_histogram(Sample times) {
  constexpr std::array kBars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto [low, high] = std::ranges::minmax(times);
  std::array<std::size_t, 32> bins{};
  for (const double time : times) {
    const double place = high > low ? (time - low) / (high - low) : 0.5;
    ++bins.at(std::min(static_cast<std::size_t>(place * bins.size()), bins.size() - 1));
  }
  const std::size_t most = std::ranges::max(bins);
  std::string bars;
  for (const std::size_t count : bins) bars += kBars.at((count * 8 + most - 1) / most);
  return fmt::format("{} |{}| {}", human_time(low), bars, human_time(high));
}

std::string figures_text(const Measurement& each) {
  if (each.times.empty()) return {};
  const auto deviation = standard_deviation(each.times);
  const auto [least, most] = std::ranges::minmax(each.memory);
  return fmt::format(
      "  Time    {}{}, median {}, {}\n  Range   {}\n  CPU     user {}, system {}\n  Memory  {} to "
      "{} at its peak\n",
      human_time(mean(each.times)), deviation ? " ± " + human_time(*deviation) : "",
      human_time(median(each.times)), counted(each.times.size(), "run"),
      small_histogram(each.times), human_time(mean(each.user)), human_time(mean(each.system)),
      human_size(static_cast<double>(least)), human_size(static_cast<double>(most)));
}

void write_result(JsonWriter& json, const Measurement& each, const Benchmark& benchmark) {
  json.open('{').field("command", each.candidate.name);
  for (const auto& [name, figure] : figures_of(each)) json.field(name, figure);
  json.field("times", each.times).field("memory_usage_byte", each.memory);
  json.field("exit_codes", each.exit_codes).key("parameters").open('{');
  for (const auto& [name, value] : each.candidate.parameters) json.field(name, value);
  json.close('}').field("user_times", each.user).field("system_times", each.system);
  const Measurement* fastest = fastest_of(benchmark);
  const bool compares = fastest != nullptr && fastest != &each && !each.failure;
  if (const auto ratio = compares ? ratio_of_means(each.times, fastest->times) : std::nullopt) {
    json.key("ratio").open('{').field("to", fastest->candidate.name).field("value", ratio->value);
    json.field("low", ratio->low).field("high", ratio->high).close('}');
  }
  json.field("failure", each.failure).field("warnings", warnings_on(each, benchmark)).close('}');
}

}  // namespace

Words warnings_on(const Measurement& measurement, const Benchmark& benchmark) {
  Words warnings;
  const Sample times = measurement.times;
  if (times.empty()) return warnings;
  if (const std::size_t outliers = count_outliers(times); outliers > 0) {
    warnings.push_back(counted(outliers, "outlier") +
                       (times[0] == std::ranges::max(times)
                            ? "; the first run was the slowest, so try --warmup"
                            : "; other work on this machine may have disturbed the runs"));
  }
  if (const auto change = drift(times)) {
    warnings.push_back(
        fmt::format("the times drift: the second half of the runs took {:.0f}% {} than the first",
                    std::abs(*change - 1) * 100, *change > 1 ? "longer" : "less"));
  }
  if (benchmark.shell_start && mean(times) < 0.005) {
    warnings.emplace_back("under 5 ms, subtracting the shell's start-up is imprecise; try -N");
  }
  const auto failed =
      std::ranges::count_if(measurement.exit_codes, [](int code) { return code != 0; });
  if (failed > 0)
    warnings.push_back(counted(static_cast<std::uint64_t>(failed), "run") +
                       " failed, and -i counts them");
  return warnings;
}

Words conclusions_of(const Benchmark& benchmark) {
  Words sentences;
  const Measurement* fastest = fastest_of(benchmark);
  for (const Measurement& each : benchmark.measurements) {
    if (fastest == nullptr || &each == fastest || each.times.empty() || each.failure) continue;
    const std::string slower = quote(each.candidate.name);
    const std::string faster = quote(fastest->candidate.name);
    const auto ratio = ratio_of_means(each.times, fastest->times);
    if (!ratio) {
      sentences.push_back(fmt::format(
          "{} and {} cannot be compared: that takes two runs of each, and times above 0", faster,
          slower));
      continue;
    }
    const std::string interval =
        fmt::format("95% interval {:.3f} to {:.3f}", ratio->low, ratio->high);
    sentences.push_back(ratio->shows_difference()
                            ? fmt::format("{} is {:.3f} times as fast as {} ({})", faster,
                                          ratio->value, slower, interval)
                            : fmt::format("{} and {}: no measurable difference (ratio {:.3f}, {})",
                                          faster, slower, ratio->value, interval));
  }
  return sentences;
}

std::string benchmark_text(const Benchmark& benchmark) {
  const Colours colours(STDOUT_FILENO);
  std::string text;
  std::size_t number = 0;
  for (const Measurement& each : benchmark.measurements) {
    text +=
        colours.strong(fmt::format("Benchmark {}: {}", ++number, printable(each.candidate.name))) +
        '\n';
    text += figures_text(each);
    if (each.times.empty()) text += "  No run was measured\n";
    for (const std::string& warning : warnings_on(each, benchmark)) {
      text += "  " + colours.warning("Warning") + ' ' + warning + '\n';
    }
    text += '\n';
  }
  const Words conclusions = conclusions_of(benchmark);
  if (conclusions.empty()) return text;
  return text + colours.strong("Summary") +
         (benchmark.interleaved ? fmt::format(" (interleaved, --seed {})", benchmark.seed)
                                : " (in blocks)") +
         "\n  " + join(conclusions, "\n  ") + '\n';
}

std::string benchmark_json(const Benchmark& benchmark) {
  JsonWriter json;
  json.open('{').key("results").open('[');
  for (const Measurement& each : benchmark.measurements) {
    // hyperfine's scripts expect numbers in every result.
    if (!each.times.empty()) write_result(json, each, benchmark);
  }
  json.close(']').field("conclusions", conclusions_of(benchmark)).field("seed", benchmark.seed);
  json.field("order", std::string_view(benchmark.interleaved ? "interleaved" : "blocks"));
  return json.field("shell_start", benchmark.shell_start).close('}').take() + '\n';
}

std::string benchmark_csv(const Benchmark& benchmark) {
  Words heading{"command"};
  const Measurement& first = benchmark.measurements.front();
  for (const auto& [name, figure] : figures_of(first)) heading.emplace_back(name);
  for (const auto& [name, value] : first.candidate.parameters)
    heading.push_back("parameter_" + name);
  std::string csv = csv_row(heading);
  for (const Measurement& each : benchmark.measurements) {
    if (each.times.empty()) continue;
    Words cells{each.candidate.name};
    for (const auto& [name, figure] : figures_of(each))
      cells.push_back(fmt::format("{}", figure.value_or(0)));
    for (const auto& [name, value] : each.candidate.parameters) cells.push_back(value);
    csv += csv_row(cells);
  }
  return csv;
}

std::string benchmark_markdown(const Benchmark& benchmark) {
  const Measurement* fastest = fastest_of(benchmark);
  const bool in_seconds = fastest != nullptr && mean(fastest->times) >= 1;
  std::string table = fmt::format(
      "| Command | Mean [{0}] | Min [{0}] | Max [{0}] | Relative |\n|:---|---:|---:|---:|---:|\n",
      in_seconds ? "s" : "ms");
  const auto show = [&](double time) {
    return in_seconds ? fmt::format("{:.3f}", time) : fmt::format("{:.1f}", time * 1e3);
  };
  for (const Measurement& each : benchmark.measurements) {
    if (each.times.empty()) continue;
    std::string relative = &each == fastest ? "1.00" : "";
    const bool compares = fastest != nullptr && &each != fastest && !each.failure;
    if (const auto ratio = compares ? ratio_of_means(each.times, fastest->times) : std::nullopt) {
      relative = fmt::format("{:.2f} ({:.2f} to {:.2f})", ratio->value, ratio->low, ratio->high);
    }
    const auto deviation = standard_deviation(each.times);
    const auto [low, high] = std::ranges::minmax(each.times);
    table += fmt::format("| {} | {}{} | {} | {} | {} |\n", markdown_code(each.candidate.name),
                         show(mean(each.times)), deviation ? " ± " + show(*deviation) : "",
                         show(low), show(high), relative);
  }
  return table;
}

std::string benchmark_html(const Benchmark& benchmark) {
  Benchmark shown = benchmark;
  for (Measurement& each : shown.measurements) each.candidate.name = printable(each.candidate.name);
  return html_page(PageKind::benchmark, "Ringfence benchmark", benchmark_json(shown));
}

}  // namespace ringfence
