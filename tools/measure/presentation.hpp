#pragma once

#include <array>

#include "tools/measure/measurement.hpp"

namespace ringfence {

/// What the others are compared with, if they have no reference: the least by the metric.
const Measurement* best_of(const Benchmark& benchmark);
/// Against its reference, or else against the best.
std::optional<Ratio> relative_of(const Measurement& each, const Benchmark& benchmark,
                                 const Measurement* best);
/// Those with a run, in the order of the commands or of their means.
std::vector<const Measurement*> in_order(const Benchmark& benchmark, bool by_mean);

Words warnings_on(const Measurement& measurement, const Benchmark& benchmark);
/// One sentence for each command against the best.
Words conclusions_of(const Benchmark& benchmark);
/// One for each against its reference or the baseline, and what weakens those.
Words judgements_of(const Benchmark& benchmark);

std::string benchmark_text(const Benchmark& benchmark);
std::string verdict_text(const Benchmark& benchmark);
std::string benchmark_json(const Benchmark& benchmark);
std::string benchmark_csv(const Benchmark& benchmark);
std::string benchmark_markdown(const Benchmark& benchmark);
std::string benchmark_html(const Benchmark& benchmark);

inline constexpr std::array<std::string_view, 3> kMetricNames{"wall", "cpu", "memory"};

}  // namespace ringfence
