#include "tools/serve/owed_results.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

using Ids = std::set<std::string>;

// The labels of the first record look like the start of the result of the job "b".
constexpr std::string_view kEvents =
    R"({"event":"started","id":"b"})"
    "\n"
    R"({"event":"result","id":"a\"","record":{"labels":{"event":"result","id":"b"}}})"
    "\n"
    R"({"event":"result","id":"c","record":{}})"
    "\n";

TEST(OwedResults, AreKnownToTheNextServerWhereverTheClientIsHandedOver) {
  for (std::size_t cut = 0; cut <= kEvents.size(); ++cut) {
    OwedResults first({"a\"", "b", "c"}, false);
    const std::string before = first.pass(kEvents.substr(0, cut));
    OwedResults second(first.ids(), !before.empty() && !before.ends_with('\n'));
    const std::string after = second.pass(first.pass(kEvents.substr(cut)));
    EXPECT_EQ(before + after, kEvents) << cut;
    EXPECT_EQ(second.ids(), Ids{"b"}) << cut;
  }
}

TEST(OwedResults, AreSettledOnlyAfterTheLastByteOfTheLastResult) {
  OwedResults owed({"a\"", "c"}, false);
  for (std::size_t at = 0; at < kEvents.size(); ++at) {
    EXPECT_FALSE(owed.is_settled()) << at;
    owed.pass(kEvents.substr(at, 1));
  }
  EXPECT_TRUE(owed.is_settled());
}

TEST(OwedResults, AreNotSettledWithinAnyLine) {
  EXPECT_FALSE(OwedResults({}, true).is_settled());
  OwedResults owed({}, false);
  EXPECT_EQ(owed.pass("{"), "");
  EXPECT_FALSE(owed.is_settled());
}

}  // namespace
}  // namespace ringfence
