#include <gtest/gtest.h>

#include "core/support/text.hpp"
#include "ringfence/record.hpp"
#include "tests/core/record/every_field.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

TEST(Records, AnyBytesSurviveJson) {
  Record record;
  record.id = "\"\x1b\n";
  record.argv = {"x"};
  record.out = {std::string("\xFF\0\xC3", 3), 3, false};
  record.error = Error{"exec", ENOENT, "no"};
  record.started_at.emplace(1'798'000'000'123'456us);
  record.wall = 1500us;
  const std::string json = to_json(record);
  EXPECT_TRUE(is_utf8(json));
  EXPECT_NE(json.find(R"("started_at":"2026-12-23T04:26:40.123456Z")"), std::string::npos);
  EXPECT_EQ(parse_record(json)->out.kept, record.out.kept);
  EXPECT_EQ(to_json(*parse_record(json)), json);
}

TEST(Records, EveryFieldIsReadAndWrittenInItsPlace) {
  EXPECT_EQ(to_json(*parse_record(kFullRecord)), kFullRecord);
}

TEST(Records, NumbersMayHaveBeenRewritten) {
  const auto record = parse_record(
      R"({"v":"1","id":"a","seq":2.0,"key":"k","outcome":"exited","exit_code":"0","wall_s":"0.5"})");
  EXPECT_TRUE(record->succeeded());
  EXPECT_EQ(record->seq, 2U);
  EXPECT_EQ(record->wall, 500ms);
}

}  // namespace
}  // namespace ringfence
