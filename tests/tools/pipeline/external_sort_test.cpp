#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tools/pipeline/external_sort.hpp"

namespace ringfence {
namespace {

TEST(ExternalSort, MergesRunsFromDisk) {
  std::mt19937_64 random(5);
  std::vector<std::uint64_t> values(10'007);
  ExternalSort<std::uint64_t, std::less<>> sorter(3000);
  for (auto& value : values) ASSERT_TRUE(sorter.add(value = random() % 5000));
  std::vector<std::uint64_t> sorted;
  ASSERT_TRUE(sorter.for_each([&](std::uint64_t value) -> Status {
    sorted.push_back(value);
    return Ok{};
  }));
  std::ranges::sort(values);
  EXPECT_EQ(sorted, values);
}

}  // namespace
}  // namespace ringfence
