#include <gtest/gtest.h>

#include "core/wire/frames.hpp"
#include "core/wire/protocol.hpp"
#include "tests/core/record/every_field.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

Frame report_frame() {
  Frame frame{FrameKind::report, 0, {}};
  frame.report.started = 5ns;
  frame.report.measured.exit_code = 0;
  frame.report.measured.refusals = {"a\nb"};
  return frame;
}

TEST(Frames, ComeWholeHoweverTheyAreCut) {
  const std::string bytes = encode_frame({FrameKind::ready, 0, {}}) + encode_frame(report_frame());
  for (std::size_t piece = 1; piece <= bytes.size(); ++piece) {
    FrameStream stream;
    std::vector<Frame> frames;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      ASSERT_TRUE(stream.feed(bytes.substr(at, piece), frames));
    }
    ASSERT_EQ(frames.size(), 2U);
    EXPECT_EQ(encode_frame(frames[1]), encode_frame(report_frame()));
  }
}

TEST(Frames, EveryMeasureComesBack) {
  Frame sent{FrameKind::report,
             0,
             {.fault = Fault(Stage::output, EPIPE, "m").of_sandbox(),
              .reusable = true,
              .stop = StopCause::cancel,
              .limit = Limit::memory,
              .started = 5ns,
              .enforced = {1},
              .unenforced = {2},
              .measured = *parse_record(kFullRecord)}};
  sent.report.measured.signal.reset();
  sent.report.measured.wall = 1'234'567ns;
  sent.report.measured.cwd = "/not UTF-8 \xff";
  sent.report.measured.rescued = {"/a", "/a\xfe"};
  std::vector<Frame> frames;
  ASSERT_TRUE(FrameStream().feed(encode_frame(sent), frames));
  const Report& arrived = frames.at(0).report;
  for_each_measured_field([&](const auto& each) {
    if constexpr (std::is_same_v<decltype(each.member), Output Record::*>) {
      EXPECT_EQ((arrived.measured.*each.member).bytes, (sent.report.measured.*each.member).bytes);
    } else {
      EXPECT_EQ(arrived.measured.*each.member, sent.report.measured.*each.member) << each.name;
    }
  });
  EXPECT_EQ(arrived.fault, sent.report.fault);
  EXPECT_EQ(encode_frame(frames[0]), encode_frame(sent));
}

TEST(Frames, MalformedAndOversizedOnesAreRefused) {
  const auto changed = [](auto change) {
    Frame frame = report_frame();
    change(frame.report);
    return encode_frame(frame);
  };
  for (const std::string& bytes : {
           std::string("\1\0\0\0x", 5),
           encode_hello(1),
           encode_frame({FrameKind::report, 0, {}}),
           encode_frame({FrameKind::failed, 0, {}}),
           changed([](Report& report) { report.measured.exit_code = 256; }),
           changed([](Report& report) { report.measured.exit_code = -1; }),
           changed([](Report& report) { report.measured.signal = 9; }),
           changed([](Report& report) { report.started = Instant::max(); }),
           changed([](Report& report) { report.limit = static_cast<Limit>(99); }),
           changed([](Report& report) { report.fault.emplace(static_cast<Stage>(99), 0, ""); }),
           changed([](Report& report) { report.measured.cwd = std::string(kMaxFrame, 'a'); }),
       }) {
    std::vector<Frame> frames;
    EXPECT_FALSE(FrameStream().feed(bytes, frames)) << testing::PrintToString(bytes.substr(0, 80));
    EXPECT_TRUE(frames.empty());
  }
}

TEST(Frames, TheHelloOfAnEarlierReleaseGivesItsVersion) {
  EXPECT_EQ(decode_hello(R"({"frame":"hello","number":9123456,"measured":{}})"), 9123456);
  EXPECT_EQ(decode_hello(encode_hello(kProtocolVersion)), kProtocolVersion);
  EXPECT_EQ(decode_hello(encode_frame(report_frame())), std::nullopt);
}

}  // namespace
}  // namespace ringfence
