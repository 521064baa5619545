// A benchmark's results, for people.
#include "tools/measure/presentation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "tools/io/console.hpp"
#include "tools/measure/gate.hpp"

namespace ringfence {
namespace {

std::string time_in(std::optional<Look::TimeUnit> unit, double seconds) {
  if (!unit) return human_time(seconds);
  if (unit == Look::TimeUnit::second) return fmt::format("{:.3f} s", seconds);
  return unit == Look::TimeUnit::millisecond ? fmt::format("{:.2f} ms", seconds * 1e3)
                                             : fmt::format("{:.1f} µs", seconds * 1e6);
}

Colours colours_for(const Look& look) {
  using enum Look::Style;
  return {STDOUT_FILENO, look.style == automatic
                             ? std::nullopt
                             : std::optional(look.style == full || look.style == color)};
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
  return bars;
}

std::string figures_text(const Measurement& each, const Look& look) {
  if (each.times.empty()) return "  No run was measured\n";
  const auto show = [&](double seconds) { return time_in(look.unit, seconds); };
  const auto deviation = standard_deviation(each.times);
  const auto [low, high] = std::ranges::minmax(each.times);
  const auto [least, most] = std::ranges::minmax(each.memory);
  return fmt::format("  Time    {}{}, median {}, {}\n", show(mean(each.times)),
                     deviation ? " ± " + show(*deviation) : "", show(median(each.times)),
                     counted(each.times.size(), "run")) +
         fmt::format("  Range   {} |{}| {}\n", show(low), small_histogram(each.times), show(high)) +
         fmt::format("  CPU     user {}, system {}\n", show(mean(each.user)),
                     show(mean(each.system))) +
         fmt::format("  Memory  {} to {} at its peak\n", human_size(static_cast<double>(least)),
                     human_size(static_cast<double>(most)));
}

std::string conclusion_on(const Measurement& worse, const Measurement& best,
                          const Benchmark& benchmark) {
  const std::string other = quote(worse.candidate.name);
  const std::string first = quote(best.candidate.name);
  const auto ratio = relative_of(worse, benchmark, &best);
  if (!ratio) {
    return fmt::format(
        "{} and {} cannot be compared: that takes two runs of each, and times above 0", first,
        other);
  }
  const std::string interval =
      fmt::format("95% interval {:.3f} to {:.3f}", ratio->low, ratio->high);
  if (!ratio->shows_difference()) {
    return fmt::format("{} and {}: no measurable difference (ratio {:.3f}, {})", first, other,
                       ratio->value, interval);
  }
  if (benchmark.metric == Metric::wall)
    return fmt::format("{} is {:.3f} times as fast as {} ({})", first, ratio->value, other,
                       interval);
  return fmt::format("{} takes {:.3f} times the {} of {} ({})", other, ratio->value,
                     benchmark.metric == Metric::cpu ? "CPU time" : "memory", first, interval);
}

std::string order_of(const Benchmark& benchmark) {
  return benchmark.interleaved ? fmt::format("interleaved, --seed {}", benchmark.seed)
                               : "in blocks";
}

}  // namespace

BestRivals best_rivals_of(const Benchmark& benchmark) {
  using Parameters = decltype(Candidate::parameters);
  std::map<Parameters, const Measurement*> best;
  for (const Measurement& each : benchmark.measurements) best[each.candidate.parameters] = nullptr;
  // A single command has nothing to be compared with but itself at the other values.
  const bool is_one_command = best.size() == benchmark.measurements.size();
  const auto group_of = [&](const Measurement& each) {
    return is_one_command ? Parameters() : each.candidate.parameters;
  };
  for (const Measurement* each : in_order(benchmark, true)) {
    if (auto& first = best[group_of(*each)]; first == nullptr && !each->failure) first = each;
  }
  BestRivals rivals;
  for (const Measurement& each : benchmark.measurements) rivals[&each] = best[group_of(each)];
  return rivals;
}

std::optional<Ratio> relative_of(const Measurement& each, const Benchmark& benchmark,
                                 const Measurement* best) {
  if (each.candidate.reference) return each.judgement ? each.judgement->ratio : std::nullopt;
  if (each.candidate.is_reference || best == nullptr || best == &each || each.failure)
    return std::nullopt;
  return ratio_of_means(each.values(benchmark.metric), best->values(benchmark.metric));
}

std::vector<const Measurement*> in_order(const Benchmark& benchmark, bool by_mean) {
  std::multimap<double, const Measurement*> sorted;
  for (const Measurement& each : benchmark.measurements) {
    if (!each.times.empty())
      sorted.emplace(by_mean ? mean(each.values(benchmark.metric)) : 0, &each);
  }
  std::vector<const Measurement*> order;
  order.reserve(sorted.size());
  for (const auto& [figure, each] : sorted) order.push_back(each);
  return order;
}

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
  if (measurement.failed_runs > 0)
    warnings.push_back(counted(measurement.failed_runs, "run") + " failed, and -i counts them");
  return warnings;
}

Words conclusions_of(const Benchmark& benchmark) {
  Words sentences;
  if (benchmark.measurements.front().candidate.is_reference) return sentences;
  const BestRivals rivals = best_rivals_of(benchmark);
  auto order = in_order(benchmark, benchmark.look.sorting != Look::Sorting::command);
  // The sentences about one value of the parameters stand together.
  std::ranges::stable_sort(order, {}, [&](const Measurement* each) { return rivals.at(each); });
  for (const Measurement* each : order) {
    const Measurement* best = rivals.at(each);
    if (each != best && !each->failure) sentences.push_back(conclusion_on(*each, *best, benchmark));
  }
  return sentences;
}

Words judgements_of(const Benchmark& benchmark) {
  Words lines;
  for (const Measurement* each :
       in_order(benchmark, benchmark.look.sorting == Look::Sorting::mean)) {
    const auto& judgement = each->judgement;
    if (!judgement) continue;
    std::string line = quote(each->candidate.name) +
                       (benchmark.has_baseline ? "" : " against " + quote(judgement->against));
    line += ": " + verdict_on(*judgement, benchmark.metric);
    if (const auto& ratio = judgement->ratio) {
      line +=
          fmt::format(" ({:+.1f}%, 95% interval {:+.1f}% to {:+.1f}%)", (ratio->value - 1) * 100,
                      (ratio->low - 1) * 100, (ratio->high - 1) * 100);
    }
    lines.push_back(std::move(line));
  }
  if (const auto verdict = verdict_on(benchmark)) {
    lines.push_back(fmt::format(
        "Verdict at {:g}%: {}{}", *benchmark.fail_above * 100, *verdict,
        verdict == "undecided"
            ? "; the confidence interval reaches above that share, so ask for more runs with --runs"
            : ""));
  }
  if (benchmark.has_baseline) {
    lines.emplace_back(
        "Warning: a baseline cannot see a change in the machine's load; --reference CMD measures "
        "both in turns");
  } else if (!benchmark.interleaved && !lines.empty()) {
    lines.emplace_back(
        "Warning: blocks cannot see a change in the machine's load; --order interleaved can");
  }
  return lines;
}

std::string benchmark_text(const Benchmark& benchmark) {
  const Colours colours = colours_for(benchmark.look);
  std::string text;
  std::size_t number = 0;
  for (const Measurement& each : benchmark.measurements) {
    text +=
        colours.strong(fmt::format("Benchmark {}: {}", ++number, printable(each.candidate.name))) +
        '\n';
    text += figures_text(each, benchmark.look);
    for (const std::string& warning : warnings_on(each, benchmark))
      text += "  " + colours.warning("Warning") + ' ' + warning + '\n';
    text += '\n';
  }
  const Words conclusions = conclusions_of(benchmark);
  if (conclusions.empty()) return text;
  return text + colours.strong("Summary") + " (" + order_of(benchmark) + ")\n  " +
         join(conclusions, "\n  ") + '\n';
}

std::string verdict_text(const Benchmark& benchmark) {
  const Words lines = judgements_of(benchmark);
  if (lines.empty()) return {};
  constexpr std::array kBy{"", ", by CPU time", ", by peak memory"};
  return (benchmark.has_baseline ? "Against the baseline"
                                 : "Against the reference (" + order_of(benchmark) + ')') +
         kBy.at(static_cast<std::size_t>(benchmark.metric)) + "\n  " + join(lines, "\n  ") + '\n';
}

}  // namespace ringfence
