#include <gtest/gtest.h>

#include "core/wire/frames.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

Frame report_frame() {
  Frame frame{FrameKind::report, 0, {}};
  frame.report.started = 5ns;
  frame.report.exit_code = 0;
  frame.report.refusals = {"a\nb"};
  return frame;
}

TEST(Frames, ComeWholeHoweverTheyAreCut) {
  const std::string bytes = encode_frame({FrameKind::ready, 0, {}}) + encode_frame(report_frame());
  JsonReader reader;
  for (std::size_t piece = 1; piece <= bytes.size(); ++piece) {
    FrameStream stream;
    std::vector<Frame> frames;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      ASSERT_TRUE(stream.feed(bytes.substr(at, piece), reader, frames));
    }
    ASSERT_EQ(frames.size(), 2U);
    EXPECT_EQ(encode_frame(frames[1]), encode_frame(report_frame()));
  }
}

TEST(Frames, MalformedAndOversizedOnesAreRefused) {
  JsonReader reader;
  for (const std::string& line :
       {std::string("x\n"), std::string("{}\n"), std::string(kMaxFrame + 1, ' '),
        std::string(R"({"frame":"report"})") + '\n',
        std::string(R"({"frame":"report","started":1,"exit_code":256})") + '\n'}) {
    std::vector<Frame> frames;
    EXPECT_FALSE(FrameStream().feed(line, reader, frames)) << line.substr(0, 80);
    EXPECT_TRUE(frames.empty());
  }
}

}  // namespace
}  // namespace ringfence
