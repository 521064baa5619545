// Whether a command has become worse than what it is judged by.
#pragma once

#include "tools/measure/measurement.hpp"

namespace ringfence {

/// A regression is one whose whole interval lies above the allowed share.
Judgement judge(std::string against, std::optional<Ratio> ratio, std::optional<double> allowed);
/// For a measurement whose candidate has a reference.
Judgement judge_by_reference(const Measurement& measurement, const Benchmark& benchmark);

/// Why a command cannot be judged by another, whose runs ended with the codes `against`.
std::optional<std::string> unequal_work(const std::vector<int>& exit_codes,
                                        const std::vector<int>& against, const std::string& name);
/// Whether an estimate lies above the allowed share, however unsure it is.
bool is_probably_worse(const Benchmark& benchmark);

/// Such as "REGRESSION" or "no measurable difference".
std::string verdict_on(const Judgement& judgement, Metric metric);
/// Of the whole: "pass", "undecided", "regression" or "incomplete". Empty without a gate.
std::optional<std::string> verdict_on(const Benchmark& benchmark);

}  // namespace ringfence
