#include "tools/measure/gate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace ringfence {

Judgement judge(std::string against, std::optional<Ratio> ratio, std::optional<double> allowed) {
  Judgement judgement{std::move(against), ratio};
  if (!allowed) return judgement;
  judgement.is_regression = ratio && ratio->low > 1 + *allowed;
  judgement.is_undecided = !judgement.is_regression && (!ratio || ratio->high > 1 + *allowed);
  return judgement;
}

Judgement judge_by_reference(const Measurement& measurement, const Benchmark& benchmark) {
  const Measurement& reference = benchmark.measurements.at(*measurement.candidate.reference);
  const std::vector<double> above = measurement.values(benchmark.metric);
  const std::vector<double> below = reference.values(benchmark.metric);
  Judgement by_means =
      judge(reference.candidate.name, ratio_of_means(above, below), benchmark.fail_above);
  const auto paired = benchmark.interleaved ? ratio_of_pairs(above, below) : std::nullopt;
  if (!paired) return by_means;
  Judgement by_pairs = judge(reference.candidate.name, paired, benchmark.fail_above);
  // The paired ratio drops extreme runs, which would hide a command that is slow only now and then.
  // So unless it shows a regression, the ratio of the means is consulted too.
  if (by_pairs.is_regression || !benchmark.fail_above) return by_pairs;
  const bool is_in_doubt =
      by_means.ratio->value > std::max(1 + *benchmark.fail_above, paired->high);
  return by_means.is_regression || is_in_doubt ? by_means : by_pairs;
}

std::optional<std::string> unequal_work(const std::vector<int>& exit_codes,
                                        const std::vector<int>& against, const std::string& name) {
  const std::set own(exit_codes.begin(), exit_codes.end());
  const std::set other(against.begin(), against.end());
  if (own == other) return std::nullopt;
  return fmt::format("it exited {}, and {} exited {}, so the two did not do the same work",
                     fmt::join(own, " or "), name, fmt::join(other, " or "));
}

bool is_probably_worse(const Benchmark& benchmark) {
  return benchmark.fail_above &&
         std::ranges::any_of(benchmark.measurements, [&](const Measurement& each) {
           return each.judgement && each.judgement->ratio &&
                  each.judgement->ratio->value > 1 + *benchmark.fail_above;
         });
}

std::string verdict_on(const Judgement& judgement, Metric metric) {
  if (!judgement.ratio) return "too short to measure";
  if (judgement.is_regression) return "REGRESSION";
  if (!judgement.ratio->shows_difference()) return "no measurable difference";
  if (metric == Metric::memory) return judgement.ratio->low > 1 ? "larger" : "smaller";
  return judgement.ratio->low > 1 ? "slower" : "faster";
}

std::optional<std::string> verdict_on(const Benchmark& benchmark) {
  if (!benchmark.fail_above) return std::nullopt;
  if (benchmark.is_cut_short) return "incomplete";
  std::string verdict = "pass";
  for (const Measurement& each : benchmark.measurements) {
    if (each.judgement && each.judgement->is_regression) return "regression";
    if (each.judgement && each.judgement->is_undecided) verdict = "undecided";
  }
  return verdict;
}

}  // namespace ringfence
