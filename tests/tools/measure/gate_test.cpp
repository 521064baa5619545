#include "tools/measure/gate.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace ringfence {
namespace {

/// 60 rounds under a load that doubles the times, and comes or goes every ten runs or so.
Judgement judge_under_load(std::mt19937_64& random, const std::function<double(int)>& slowdown) {
  Benchmark benchmark{.measurements = {{}, {{.reference = 0}}}, .fail_above = 0.05};
  std::lognormal_distribution<double> noise(0, 0.08);
  bool is_loaded = false;
  int run = 0;
  for (const std::size_t which : interleave({60, 60}, random)) {
    if (random() % 10 == 0) is_loaded = !is_loaded;
    const double own = which == 1 ? slowdown(run++) : 1;
    benchmark.measurements[which].times.push_back(noise(random) * (is_loaded ? 2 : 1) * own);
  }
  return judge_by_reference(benchmark.measurements[1], benchmark);
}

int alarms_in_1000(const std::function<double(int)>& slowdown) {
  std::mt19937_64 random(1);
  int alarms = 0;
  for (int trial = 0; trial < 1000; ++trial)
    alarms += judge_under_load(random, slowdown).is_regression ? 1 : 0;
  return alarms;
}

TEST(Gate, ALoadRaisesNoAlarmAndHidesNoSlowdown) {
  EXPECT_LE(alarms_in_1000([](int /*run*/) { return 1.0; }), 5);
  EXPECT_GE(alarms_in_1000([](int /*run*/) { return 1.2; }), 950);
}

TEST(Gate, ACommandThatIsSlowOnlyNowAndThenIsCaught) {
  EXPECT_GE(alarms_in_1000([](int run) { return run % 6 == 0 ? 20.0 : 1.0; }), 950);
}

}  // namespace
}  // namespace ringfence
