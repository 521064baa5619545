#include <gtest/gtest.h>

#include <random>
#include <set>

#include "tools/measure/plan.hpp"

namespace ringfence {
namespace {

TEST(Order, EachRoundHasEveryCommandOnce) {
  std::mt19937_64 random(3);
  const auto order = interleave({50, 50, 50}, random);
  std::set<std::vector<std::size_t>> rounds;
  for (auto round = order.begin(); round != order.end(); round += 3) {
    EXPECT_EQ(std::set(round, round + 3).size(), 3U);
    rounds.emplace(round, round + 3);
  }
  EXPECT_EQ(rounds.size(), 6U);
}

}  // namespace
}  // namespace ringfence
