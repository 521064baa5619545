#include <gtest/gtest.h>

#include "core/record/capture.hpp"

namespace ringfence {
namespace {

TEST(Capture, KeepsTheFirstAndLastHalfHoweverItIsFed) {
  const std::string text = "0123456789abcdefghijklmnopqrstuvwxyz";
  for (std::size_t keep = 0; keep <= text.size(); ++keep) {
    for (std::size_t piece = 1; piece <= text.size(); ++piece) {
      Capture capture(keep, 1000);
      for (std::size_t at = 0; at < text.size(); at += piece)
        capture.append(text.substr(at, piece));
      const Output output = capture.finish();
      ASSERT_EQ(output.kept, text.substr(0, keep - keep / 2) + text.substr(text.size() - keep / 2));
      ASSERT_EQ(output.truncated, keep < text.size());
    }
  }
}

TEST(Capture, ALargeOneIsPutTogetherInSteps) {
  std::string text;
  for (int number = 0; text.size() < 9'000'000; ++number) text += std::to_string(number);
  for (const std::size_t keep : {std::size_t{2} << 20U, std::size_t{5'000'001}, text.size()}) {
    Capture capture(keep, text.size());
    for (std::size_t at = 0; at < text.size(); at += 70'001)
      capture.append(std::string_view(text).substr(at, 70'001));
    int steps = 1;
    for (std::size_t budget = 300'000; !capture.assemble(budget); budget = 300'000) ++steps;
    EXPECT_GT(steps, 3);
    EXPECT_TRUE(capture.finish().kept ==
                text.substr(0, keep - keep / 2) + text.substr(text.size() - keep / 2));
  }
}

}  // namespace
}  // namespace ringfence
