#include <gtest/gtest.h>

#include <map>

#include "ringfence/job.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

TEST(Units, Durations) {
  const std::map<std::string, Duration> good{{"2", 2s},        {"0.25", 250ms}, {"250ms", 250ms},
                                             {"1.5s", 1500ms}, {"2m", 2min},    {"1h30m", 90min},
                                             {"1e-3", 1ms},    {" 5 s ", 5s}};
  for (const auto& [text, value] : good) EXPECT_EQ(*parse_duration(text), value) << text;
  for (const char* text : {"", "s", "-1", "1x", "1h30", "nan", "inf", "1,5s", "1e99", "0x10"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Units, Sizes) {
  const std::map<std::string, std::uint64_t> good{
      {"0", 0},      {"512", 512}, {"64K", 65536}, {"256M", 1U << 28U}, {"2GiB", 1U << 31U},
      {"1.5k", 1536}};
  for (const auto& [text, value] : good) EXPECT_EQ(*parse_size(text), value) << text;
  for (const char* text : {"", "G", "-1", "1.5", "1X", "1KK", "1,000", "99999P"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

}  // namespace
}  // namespace ringfence
