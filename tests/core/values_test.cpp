// The core's parsers and containers.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "core/record/capture.hpp"
#include "core/schedule/admission.hpp"
#include "core/schedule/deadline_heap.hpp"
#include "core/support/text.hpp"
#include "core/wire/frames.hpp"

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

TEST(Jobs, OwnKeysReplaceDefaultsAndListsAddToThem) {
  Job defaults;
  for (const auto& [key, text] :
       std::map<std::string, std::string>{{"timeout", "9"}, {"read", "a"}, {"env", "A=1"}}) {
    ASSERT_TRUE(set_job_option(defaults, key, text));
  }
  const Job job =
      *parse_job(R"({"id":7,"argv":["x",1],"timeout":"1s","read":["b"],"env":{"B":2}})", defaults);
  EXPECT_EQ(job.id, "7");
  EXPECT_EQ(job.argv, (std::vector<std::string>{"x", "1"}));
  EXPECT_EQ(job.timeout, 1s);
  EXPECT_EQ(job.read, (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(job.env.size(), 2U);
}

TEST(Jobs, EachFaultIsNamed) {
  const std::map<std::string, std::string> faults{
      {R"({"argv":["x"],"timout":1})", "did you mean 'timeout'"},
      {R"({"argv":["x"],"memory_limit":1})", "did you mean 'memory'"},
      {R"({"argv":["x"],"net":"none","net":"host"})", "twice"},
      {R"({"argv":["x"],"shell":"x"})", "exclude each other"},
      {R"({"argv":"ls -l"})", "list of words"},
      {R"({"argv":["x",1.10]})", "in quotes"},
      {R"({"argv":["x\u0000"]})", "NUL"},
      {R"({"argv":["x"],"timeout":0})", "above 0"},
      {R"({"argv":["x"],"pids":-1})", "whole number"},
      {R"({})", "no command"},
      {R"([1])", "JSON object"}};
  for (const auto& [json, cause] : faults) {
    const auto job = parse_job(json);
    ASSERT_FALSE(job) << json;
    EXPECT_NE(job.error().message.find(cause), std::string::npos) << job.error().message;
  }
}

TEST(Jobs, TheKeyIsWhatTheJobIsAndNotItsLimits) {
  const auto key = [](const char* json) { return job_key(*parse_job(json)); };
  const std::string plain = key(R"({"argv":["a","b"]})");
  EXPECT_EQ(plain, key(R"({"argv":["a","b"],"timeout":5,"memory":"1G","read":["x"]})"));
  for (const char* other :
       {R"({"argv":["ab"]})", R"({"shell":"a b"})", R"({"argv":["a","b"],"id":1})",
        R"({"argv":["a","b"],"cwd":"d"})", R"({"argv":["a","b"],"stdin":""})",
        R"({"argv":["a","b"],"env":{"A":"1"}})"}) {
    EXPECT_NE(plain, key(other)) << other;
  }
}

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

TEST(Records, NumbersMayHaveBeenRewritten) {
  const auto record = parse_record(
      R"({"v":"1","id":"a","seq":2.0,"key":"k","outcome":"exited","exit_code":"0","wall_s":"0.5"})");
  EXPECT_TRUE(record->succeeded());
  EXPECT_EQ(record->seq, 2U);
  EXPECT_EQ(record->wall, 500ms);
}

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

TEST(Requests, ArriveExactlyOrNotAtAll) {
  Launch launch;
  launch.argv = {"a", "", "\xFF"};
  launch.memory = 7;
  const std::string bytes = encode_request(launch);
  EXPECT_EQ(std::get<Launch>(*decode_request(bytes)).argv, launch.argv);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decode_request(bytes.substr(0, size)));
}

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

TEST(Admission, BacksOffRecoversAndGivesUpOnlyWhenNothingRuns) {
  Admission admission(100);
  EXPECT_TRUE(admission.note_shortage(40, 0s));
  EXPECT_EQ(admission.allowed(0s), 30U);
  for (Instant now = 1s; now < 10s; now += 1s) admission.allowed(now);
  EXPECT_EQ(admission.allowed(10s), 100U);
  EXPECT_TRUE(admission.note_shortage(0, 20s));
  EXPECT_EQ(admission.allowed(20s), 0U);
  EXPECT_FALSE(admission.note_shortage(0, 31s));
}

}  // namespace
}  // namespace ringfence
