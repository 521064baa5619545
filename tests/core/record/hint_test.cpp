#include "core/record/hint.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

TEST(Hints, ThoseOnOneTopicMakeOneNotice) {
  const std::vector<Hint> hints{{Hint::Fact::unreached, "", "a was not reached"},
                                {Hint::Fact::program_hidden, "/p", "", {"--tools", "--read /p"}},
                                {Hint::Fact::refused, "b:80", "no rule", {"--allow b"}, false, 3}};
  EXPECT_EQ(describe_hints(hints, kFailureHint),
            "a was not reached. Also, the job was refused b:80: no rule; to allow it, add: "
            "--allow b (--explain lists all 3)");
  EXPECT_TRUE(describe_hints(hints, kProgramHint).ends_with("; try --tools, or --read /p"));
  EXPECT_EQ(describe_hints(hints, kOutputHint), "");
}

}  // namespace
}  // namespace ringfence
