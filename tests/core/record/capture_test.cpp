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

}  // namespace
}  // namespace ringfence
