#include "shim/init/job_watch.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

TEST(WatchPhase, NeverGoesBackAndTheRestOfTheTreeGetsItsGrace) {
  using enum WatchPhase;
  using enum WatchEvent;
  for (const WatchPhase phase : {running, stopping, leftovers, killing, draining}) {
    for (const WatchEvent event : {main_ended, stopped, must_kill, all_ended}) {
      EXPECT_GE(phase_after(phase, event), phase);
      EXPECT_EQ(phase_after(phase, event) == draining, phase == draining || event == all_ended);
    }
    EXPECT_GE(phase_after(phase, must_kill), killing);
  }
  EXPECT_EQ(phase_after(running, main_ended), leftovers);
  EXPECT_EQ(phase_after(phase_after(running, stopped), main_ended), stopping);
}

}  // namespace
}  // namespace ringfence
