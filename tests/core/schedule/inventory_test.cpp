#include "core/schedule/inventory.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

using CpuNumbers = std::vector<unsigned>;

/// Two nodes of two cores. As on x86, CPU n + 4 is the second thread of core n.
Inventory two_nodes() {
  HostResources host_resources;
  for (unsigned number = 0; number < 8; ++number)
    host_resources.cpus.push_back({number, number % 4, number % 4 / 2});
  return Inventory(host_resources);
}

CpuNumbers take_cpus(Inventory& inventory, std::uint64_t count) {
  return inventory.take({{kCpuResource, count}}).cpus;
}

TEST(Inventory, CpusComeAsWholeCoresOfOneNode) {
  Inventory inventory = two_nodes();
  EXPECT_EQ(take_cpus(inventory, 2), (CpuNumbers{0, 4}));
  EXPECT_EQ(take_cpus(inventory, 4), (CpuNumbers{2, 3, 6, 7}));
  EXPECT_EQ(take_cpus(inventory, 2), (CpuNumbers{1, 5}));
  EXPECT_FALSE(inventory.has_free({{kCpuResource, 1}}));
}

TEST(Inventory, WhatIsReservedElsewhereIsNotGivenOut) {
  Inventory inventory({{{"gpu", {"a", "b"}}}, {{0}, {1}}, 100});
  inventory.set_reserved({{{"gpu", {"a", "other"}}, {"tpu", {"x"}}}, {0}, 70});
  for (const Amounts& wanted : {Amounts{{"gpu", 2}}, {{kCpuResource, 2}}, {{kMemoryResource, 31}}})
    EXPECT_FALSE(inventory.has_free(wanted));
  const Allocation taken = inventory.take({{"gpu", 1}, {kMemoryResource, 20}});
  EXPECT_EQ(taken.items.at("gpu"), std::vector<std::string>{"b"});
  EXPECT_EQ(inventory.taken_and({}), (Reservation{{{"gpu", {"b"}}}, {}, 20}));
  EXPECT_EQ(inventory.taken_and({kCpuResource, kMemoryResource}),
            (Reservation{{{"gpu", {"b"}}}, {0, 1}, 100}));
  inventory.set_reserved({});
  EXPECT_TRUE(inventory.has_free({{"gpu", 1}, {kCpuResource, 2}, {kMemoryResource, 80}}));
}

TEST(Inventory, ACoreIsSharedOnlyWhenNoneIsFree) {
  Inventory inventory = two_nodes();
  for (const unsigned expected : {0U, 1U, 2U, 3U, 4U})
    EXPECT_EQ(take_cpus(inventory, 1), CpuNumbers{expected});
}

TEST(Inventory, AJobThatNoNodeHoldsFillsTheEmptiestFirst) {
  Inventory inventory = two_nodes();
  take_cpus(inventory, 1);
  EXPECT_EQ(take_cpus(inventory, 6), (CpuNumbers{1, 2, 3, 5, 6, 7}));
}

TEST(Inventory, WhatCanNeverFitIsToldWithItsCure) {
  const Inventory inventory({{{"gpu", {"a"}}}, {{0, 0}}, 100});
  const auto why = [&](Amounts wanted) {
    wanted.emplace(kMemoryResource, 100);
    return inventory.why_never(wanted).value_or("fits");
  };
  EXPECT_EQ(why({{"gpu", 1}, {kCpuResource, 1}}), "fits");
  EXPECT_NE(why({{"tpu", 1}}).find("--resource tpu="), std::string::npos);
  EXPECT_NE(why({{kCpuResource, 2}}).find("2 CPUs"), std::string::npos);
  EXPECT_NE(why({{kMemoryResource, 101}}).find("--memory-budget"), std::string::npos);
  EXPECT_TRUE(inventory.why_never({}));
}

}  // namespace
}  // namespace ringfence
