#include <gtest/gtest.h>

#include <map>
#include <random>

#include "core/schedule/deadline_heap.hpp"

namespace ringfence {
namespace {

TEST(DeadlineHeap, AgreesWithAPlainMap) {
  std::mt19937 random(1);
  DeadlineHeap heap;
  std::map<std::uint64_t, Instant> plain;
  for (int round = 0; round < 20000; ++round) {
    const std::uint64_t owner = random() % 64;
    if (random() % 3 == 0) {
      heap.erase(owner);
      plain.erase(owner);
    } else {
      heap.set(owner, plain[owner] = Instant(random() % 1000));
    }
    if (const auto due = heap.pop_due(Instant(random() % 100))) {
      ASSERT_LT(plain.extract(*due).mapped(), Instant(100));
    }
    std::optional<Instant> earliest;
    for (const auto& [each, when] : plain) earliest = std::min(earliest.value_or(when), when);
    ASSERT_EQ(heap.earliest(), earliest);
  }
}

}  // namespace
}  // namespace ringfence
