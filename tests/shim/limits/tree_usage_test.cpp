#include "shim/limits/tree_usage.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

using ByteBounds = std::pair<std::uint64_t, std::uint64_t>;

ByteBounds bounds_of(const ProcessSample& sample) {
  const auto [least, most] = memory_bounds(sample);
  return {least, most};
}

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

TEST(TreeUsage, AForkThatHasOnlyItsParentsFilesIsCounted) {
  const ProcessUsage parent{.pid = 2, .memory = {.anonymous = 40, .files = 9}};
  ProcessUsage child{
      .pid = 3, .parent = 2, .is_fork = true, .memory = {.anonymous = 90, .files = 9}};
  EXPECT_EQ(bounds_of({parent, child}), ByteBounds(90, 130));
  child.memory = parent.memory;
  child.faults = 10'000;
  EXPECT_EQ(bounds_of({parent, child}), ByteBounds(40, 80));
}

TEST(TreeUsage, SharedMemoryMayBeAFileOfTheHosts) {
  EXPECT_EQ(bounds_of({{.pid = 2, .memory = {.anonymous = 1, .shared = 30}}}), ByteBounds(1, 31));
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
