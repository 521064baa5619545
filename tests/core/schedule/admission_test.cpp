#include <gtest/gtest.h>

#include "core/schedule/sandbox_ledger.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

TEST(Admission, BacksOffRecoversAndGivesUpOnlyWhenNothingRuns) {
  Admission admission(100);
  EXPECT_TRUE(admission.note_shortage(40, 0s));
  EXPECT_EQ(admission.allowed(0s), 30U);
  for (Instant now = 1s; now < 10s; now += 1s) admission.allowed(now);
  EXPECT_EQ(admission.allowed(10s), 100U);
  EXPECT_TRUE(admission.note_shortage(0, 20s));
  EXPECT_EQ(admission.allowed(20s), 0U);
  EXPECT_FALSE(admission.note_shortage(0, 31s));
}

}  // namespace
}  // namespace ringfence
