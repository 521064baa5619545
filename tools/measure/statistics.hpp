#pragma once

#include <optional>
#include <span>

namespace ringfence {

using Sample = std::span<const double>;

double mean(Sample values);
double median(Sample values);
/// The sample standard deviation (divisor n - 1). Empty for fewer than two values.
std::optional<double> standard_deviation(Sample values);

/// The ratio of two means, with its 95% confidence interval.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;

  bool shows_difference() const { return low > 1 || high < 1; }
};

/// Welch's interval on the logarithm of the ratio, by the delta method. Empty unless both samples
/// have two values and a mean above 0.
std::optional<Ratio> ratio_of_means(Sample above, Sample below, double confidence = 0.95);

/// For runs that were made in pairs: the 20% trimmed mean of the logarithms of the pairs' ratios,
/// with Tukey and McLaughlin's 95% interval. Empty unless there are two pairs, all above 0.
std::optional<Ratio> ratio_of_pairs(Sample above, Sample below);

/// How many values lie more than ten robust standard deviations from the median.
std::size_t count_outliers(Sample values);
/// The second half's mean over the first's, if they differ by over 5% with 99% confidence.
std::optional<double> drift(Sample in_order);

}  // namespace ringfence
