#include <gtest/gtest.h>

#include "shim/limits/memory_peak.hpp"

namespace ringfence {
namespace {

/// All figures are in MiB.
std::uint64_t peak_after(std::initializer_list<MemoryReading> readings) {
  MemoryPeak peak;
  for (const auto& [most, own, pages, kernel] : readings)
    peak.add({most << 20U, own << 20U, pages << 20U, kernel << 20U});
  return peak.bytes() >> 20U;
}

TEST(MemoryPeak, WithoutCachesItIsTheKernelsOwn) { EXPECT_EQ(peak_after({{70, 0, 0, 0}}), 70U); }

TEST(MemoryPeak, CachesAreLeftOutWheneverTheyGrew) {
  EXPECT_EQ(peak_after({{60, 0, 50, 10}, {190, 0, 100, 20}}), 70U);
  EXPECT_EQ(peak_after({{70, 0, 0, 0}, {70, 0, 30, 0}, {100, 0, 100, 0}}), 70U);
}

TEST(MemoryPeak, ACacheThatWasDroppedIsNotTakenForTheJobsOwn) {
  EXPECT_EQ(peak_after({{85, 5, 80, 0}, {105, 5, 0, 0}, {105, 5, 0, 0}}), 5U);
}

TEST(MemoryPeak, UnderALimitThatTheCacheFillsTheReadingsCount) {
  EXPECT_EQ(peak_after({{64, 1, 63, 0}, {64, 40, 24, 0}, {64, 0, 24, 0}}), 40U);
}

TEST(MemoryPeak, WhatPushedTheCacheOutBetweenTwoReadingsCountsIfAProcessWasThatLarge) {
  const auto peak_with = [](std::uint64_t largest_process) {
    MemoryPeak peak;
    peak.add({200U << 20U, 0, 200U << 20U});
    peak.add_last({200U << 20U, 0, 100U << 20U}, largest_process << 20U);
    return peak.bytes() >> 20U;
  };
  EXPECT_EQ(peak_with(300), 100U);
  EXPECT_EQ(peak_with(2), 2U);
}

}  // namespace
}  // namespace ringfence
