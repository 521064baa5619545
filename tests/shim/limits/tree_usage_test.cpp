#include "shim/limits/tree_usage.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

std::pair<std::uint64_t, std::uint64_t> bounds_of(const ProcessSample& sample,
                                                  std::uint64_t in_scratch = 0) {
  const auto [least, most] = memory_bounds(sample, in_scratch);
  return {least, most};
}

using ByteBounds = std::pair<std::uint64_t, std::uint64_t>;

TEST(TreeUsage, ProgramsShareNothingAndForksMayShareEverything) {
  const ProcessUsage parent{.pid = 2, .memory = {.anonymous = 40, .files = 9}};
  ProcessUsage child{.pid = 3, .parent = 2, .memory = {.anonymous = 50, .files = 1}};
  EXPECT_EQ(bounds_of({parent, child}), ByteBounds(90, 90));
  child.is_fork = true;
  EXPECT_EQ(bounds_of({parent, child}), ByteBounds(50, 90));
}

TEST(TreeUsage, AChildBeforeItsExecIsNotCounted) {
  const ProcessUsage parent{.pid = 2, .memory = {.anonymous = 40, .files = 9}};
  ProcessUsage child{.pid = 3, .parent = 2, .is_fork = true, .memory = parent.memory};
  EXPECT_EQ(bounds_of({parent, child}), ByteBounds(40, 40));
  child.is_fork = false;
  EXPECT_EQ(bounds_of({parent, child}), ByteBounds(80, 80));
}

TEST(TreeUsage, AMappedScratchFileCountsOnce) {
  const ProcessSample two{{.pid = 2, .memory = {.anonymous = 1, .shared = 30}},
                          {.pid = 3, .memory = {.anonymous = 1, .shared = 30}}};
  EXPECT_EQ(bounds_of(two, 30), ByteBounds(32, 62));
  EXPECT_EQ(bounds_of(two, 100), ByteBounds(102, 102));
}

TEST(TreeUsage, OnlyAChildThatNobodyWaitsForTakesItsTimeWithIt) {
  ProcessUsage parent{.pid = 2, .cpu = Duration(1)};
  const ProcessUsage child{.pid = 3, .parent = 2, .cpu = Duration(7)};
  EXPECT_EQ(cpu_time_lost({parent, child}, {parent}), Duration(0));
  parent.ignores_children = true;
  EXPECT_EQ(cpu_time_lost({parent, child}, {parent}), Duration(7));
  EXPECT_EQ(cpu_time_lost({parent, child}, {parent, child}), Duration(0));
  EXPECT_EQ(cpu_time_lost({parent, child}, {}), Duration(0));
}

}  // namespace
}  // namespace ringfence
