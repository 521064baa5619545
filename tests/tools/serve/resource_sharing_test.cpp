#include "tools/serve/resource_sharing.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

const Stats kAllFree{.free = {{"gpu", {"a", "b"}}}, .free_cpus = {0, 1}, .free_memory = 100};
const Reservation kEverything{{{"gpu", {"a", "b"}}}, {0, 1}, 100};
const Reservation kFirstPart{{{"gpu", {"a"}}}, {0}, 30};
const Reservation kSecondPart{{{"gpu", {"b"}}}, {1}, 70};

TEST(ResourceSharing, WhatWasNotClaimedIsLeftAloneUntilTheLatestClaimIsConfirmed) {
  ResourceSharing old(kAllFree);
  EXPECT_EQ(old.unavailable(), Reservation());
  old.claim(kFirstPart);
  const std::uint64_t first = old.claim_number();
  EXPECT_EQ(old.unavailable(), kSecondPart);
  old.claim(kEverything);
  old.confirm(first, {});
  EXPECT_EQ(old.unavailable(), kSecondPart);
  old.confirm(old.claim_number(), {{}, {1}, 10});
  EXPECT_EQ(old.unavailable(), (Reservation{{}, {1}, 10}));
  old.confirm(old.claim_number(), {});
  EXPECT_EQ(old.unavailable(), Reservation());
}

TEST(ResourceSharing, AServerInTheMiddleSpeaksForBothSides) {
  ResourceSharing middle(kAllFree);
  middle.claim({});
  middle.set_earlier(kEverything);
  EXPECT_EQ(middle.held_with({}), kEverything);
  EXPECT_EQ(middle.claim({}), kEverything);
  middle.confirm(middle.claim_number(), kSecondPart);
  EXPECT_EQ(middle.held_with({}), kSecondPart);
  EXPECT_EQ(middle.held_with(kFirstPart), kEverything);
}

}  // namespace
}  // namespace ringfence
