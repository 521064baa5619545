#include "tools/measure/statistics.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tools/results/quantile.hpp"

namespace ringfence {
namespace {

// The expected values are from Python's statistics module, and the t quantile from integrating
// its density numerically.
TEST(Statistics, MatchIndependentValues) {
  std::vector<double> slow{1.21, 1.35, 1.18, 1.42, 1.29, 1.33, 1.25};
  const std::vector<double> fast{1.02, 0.97, 1.1, 1.05, 0.99};
  EXPECT_NEAR(mean(slow), 1.290000000000, 1e-11);
  EXPECT_NEAR(median(slow), 1.29, 1e-11);
  EXPECT_NEAR(*standard_deviation(slow), 0.083864970836, 1e-11);
  const Ratio ratio = *ratio_of_means(slow, fast);
  EXPECT_NEAR(ratio.value, 1.2573099415, 1e-9);
  EXPECT_NEAR(ratio.low, 1.1674738513, 1e-8);
  EXPECT_NEAR(ratio.high, 1.3540588402, 1e-8);
  std::ranges::sort(slow);
  EXPECT_NEAR(quantile(slow, 0.9), 1.378000000000, 1e-11);
}

template <class Distribution>
double coverage(Distribution noise, std::size_t first_runs, std::size_t second_runs, double truth) {
  constexpr int kTrials = 4000;
  std::mt19937_64 random(7);
  int covered = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<double> first(first_runs);
    std::vector<double> second(second_runs);
    for (double& time : first) time = truth * (1 + noise(random));
    for (double& time : second) time = 1 + noise(random);
    const Ratio ratio = *ratio_of_means(first, second);
    covered += ratio.low <= truth && truth <= ratio.high ? 1 : 0;
  }
  return static_cast<double>(covered) / kTrials;
}

TEST(Statistics, TheIntervalCoversTheTrueRatio) {
  for (const double covered : {coverage(std::normal_distribution(0.0, 0.05), 10, 10, 1),
                               coverage(std::normal_distribution(0.0, 0.1), 10, 100, 3),
                               coverage(std::lognormal_distribution(-2.0, 0.5), 30, 30, 1.1),
                               coverage(std::exponential_distribution(5.0), 10, 10, 2),
                               coverage(std::exponential_distribution(5.0), 200, 50, 1)}) {
    std::printf("covered %.3f\n", covered);
    EXPECT_NEAR(covered, 0.95, 0.02);
  }
}

TEST(Statistics, OutliersAndDriftAreFoundOnlyWhereTheyAre) {
  std::vector<double> times{1.00, 1.02, 0.99, 1.01, 1.00, 0.98, 1.01, 1.02, 0.99, 1.00};
  EXPECT_EQ(count_outliers(times), 0U);
  EXPECT_FALSE(drift(times));
  for (double& time : std::span(times).last(5)) time *= 1.2;
  EXPECT_NEAR(*drift(times), 1.2, 0.02);
  times[0] = 9;
  EXPECT_EQ(count_outliers(times), 1U);
}

}  // namespace
}  // namespace ringfence
