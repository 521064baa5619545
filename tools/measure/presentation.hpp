#pragma once

#include <array>
#include <map>

#include "tools/measure/measurement.hpp"

namespace ringfence {

/// For each measurement, the one with the lowest mean that did not fail, among those that it is
/// compared with. With several commands, these have the same parameters. It is null if all failed.
using BestRivals = std::map<const Measurement*, const Measurement*>;
BestRivals best_rivals_of(const Benchmark& benchmark);
/// The ratio of `each` to its reference, or to its best rival if it has no reference.
std::optional<Ratio> relative_of(const Measurement& each, const Benchmark& benchmark,
                                 const Measurement* best);
/// The measurements that have a run, in the order of the commands or of their means.
std::vector<const Measurement*> in_order(const Benchmark& benchmark, bool by_mean);

Words warnings_on(const Measurement& measurement, const Benchmark& benchmark);
/// One sentence for each command, which compares it with the best.
Words conclusions_of(const Benchmark& benchmark);
/// One line for each comparison with a reference or the baseline, then the verdict and warnings.
Words judgements_of(const Benchmark& benchmark);

std::string benchmark_text(const Benchmark& benchmark);
std::string verdict_text(const Benchmark& benchmark);
std::string benchmark_json(const Benchmark& benchmark);
std::string benchmark_csv(const Benchmark& benchmark);
std::string benchmark_markdown(const Benchmark& benchmark);
std::string benchmark_html(const Benchmark& benchmark);

inline constexpr std::array<std::string_view, 3> kMetricNames{"wall", "cpu", "memory"};

}  // namespace ringfence
