// The regression gate (--fail-above): whether a command is worse than its reference or baseline.
#pragma once

#include "tools/measure/measurement.hpp"

namespace ringfence {

/// Finds a regression only if the ratio's whole confidence interval lies above 1 + `allowed`.
Judgement judge(std::string against, std::optional<Ratio> ratio, std::optional<double> allowed);
/// The measurement's candidate must have a reference.
Judgement judge_by_reference(const Measurement& measurement, const Benchmark& benchmark);

/// Returns an error message if the two commands did not end with the same set of exit codes.
std::optional<std::string> unequal_work(const std::vector<int>& exit_codes,
                                        const std::vector<int>& against, const std::string& name);
/// Whether any estimated ratio exceeds --fail-above, however wide its confidence interval is.
bool is_probably_worse(const Benchmark& benchmark);

/// Such as "REGRESSION" or "no measurable difference".
std::string verdict_on(const Judgement& judgement, Metric metric);
/// The overall verdict: "pass", "undecided", "regression" or "incomplete". Needs --fail-above.
std::optional<std::string> verdict_on(const Benchmark& benchmark);

}  // namespace ringfence
