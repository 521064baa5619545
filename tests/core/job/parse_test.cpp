#include <gtest/gtest.h>

#include <map>

#include "ringfence/job.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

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

}  // namespace
}  // namespace ringfence
