#include "tools/measure/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <vector>

#include "tools/results/quantile.hpp"

namespace ringfence {
namespace {

double size_of(Sample values) { return static_cast<double>(values.size()); }

/// The variance of the logarithm of the mean.
double relative_variance(Sample values) {
  return std::pow(*standard_deviation(values) / mean(values), 2) / size_of(values);
}

double t_quantile(double freedom, double probability) {
  namespace policies = boost::math::policies;
  using InDouble = policies::policy<policies::promote_double<false>>;
  return boost::math::quantile(boost::math::students_t_distribution<double, InDouble>(freedom),
                               probability);
}

}  // namespace

double mean(Sample values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / size_of(values);
}

double median(Sample values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return quantile(sorted, 0.5);
}

std::optional<double> standard_deviation(Sample values) {
  if (values.size() < 2) return std::nullopt;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / (size_of(values) - 1));
}

std::optional<Ratio> ratio_of_means(Sample above, Sample below, double confidence) {
  if (above.size() < 2 || below.size() < 2 || mean(above) <= 0 || mean(below) <= 0)
    return std::nullopt;
  const double value = mean(above) / mean(below);
  const double first = relative_variance(above);
  const double second = relative_variance(below);
  if (first + second < 1e-24) return Ratio{value, value, value};
  const double freedom = std::pow(first + second, 2) / (first * first / (size_of(above) - 1) +
                                                        second * second / (size_of(below) - 1));
  const double factor =
      std::exp(t_quantile(freedom, (1 + confidence) / 2) * std::sqrt(first + second));
  return Ratio{value, value / factor, value * factor};
}

std::optional<Ratio> ratio_of_pairs(Sample above, Sample below) {
  std::vector<double> logs;
  for (std::size_t pair = 0; pair < std::min(above.size(), below.size()); ++pair) {
    if (above[pair] <= 0 || below[pair] <= 0) return std::nullopt;
    logs.push_back(std::log(above[pair] / below[pair]));
  }
  if (logs.size() < 2) return std::nullopt;
  std::ranges::sort(logs);
  const std::size_t cut = logs.size() / 5;
  const Sample kept = Sample(logs).subspan(cut, logs.size() - 2 * cut);
  const double centre = mean(kept);
  const double low = kept.front();
  const double high = kept.back();
  for (double& each : logs) each = std::clamp(each, low, high);
  const double error = *standard_deviation(logs) *
                       std::sqrt((size_of(logs) - 1) / (size_of(kept) * (size_of(kept) - 1)));
  const double reach = t_quantile(size_of(kept) - 1, 0.975) * error;
  return Ratio{std::exp(centre), std::exp(centre - reach), std::exp(centre + reach)};
}

std::size_t count_outliers(Sample values) {
  constexpr double kDeviationsPerMad = 1.4826;
  if (values.size() < 3) return 0;
  const double centre = median(values);
  std::vector<double> distances;
  for (const double value : values) distances.push_back(std::abs(value - centre));
  // With very steady times, tiny differences would count, so ignore those within 5% of the median.
  const double limit = std::max(10 * kDeviationsPerMad * median(distances), 0.05 * centre);
  return static_cast<std::size_t>(
      std::ranges::count_if(distances, [&](double distance) { return distance > limit; }));
}

std::optional<double> drift(Sample in_order) {
  const std::size_t half = in_order.size() / 2;
  const auto ratio =
      half < 4 ? std::nullopt : ratio_of_means(in_order.last(half), in_order.first(half), 0.99);
  if (!ratio || !ratio->shows_difference() || std::abs(ratio->value - 1) <= 0.05)
    return std::nullopt;
  return ratio->value;
}

}  // namespace ringfence
