#include <gtest/gtest.h>

#include "core/schedule/sandbox_ledger.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

TEST(SandboxLimit, BacksOffRecoversAndGivesUpOnlyWhenNothingRuns) {
  SandboxLimit limit(100);
  EXPECT_TRUE(limit.note_shortage(40, 0s));
  EXPECT_EQ(limit.allowed(0s), 30U);
  for (Instant now = 1s; now < 10s; now += 1s) limit.allowed(now);
  EXPECT_EQ(limit.allowed(10s), 100U);
  EXPECT_TRUE(limit.note_shortage(0, 20s));
  EXPECT_EQ(limit.allowed(20s), 0U);
  EXPECT_FALSE(limit.note_shortage(0, 31s));
}

}  // namespace
}  // namespace ringfence
