#include <gtest/gtest.h>

#include <set>

#include "ringfence/record.hpp"
#include "tests/core/job/every_key.hpp"

namespace ringfence {
namespace {

using Names = std::set<std::string_view>;

TEST(Keys, EachSetsAMemberOfItsOwn) {
  const Job job = job_with_every_key();
  Names unset;
  std::set<const void*> members;
  for_each_key([&](const auto& key) {
    members.insert(&(job.*key.member));
    if (job.*key.member == Job().*key.member) unset.insert(key.option.key);
  });
  EXPECT_EQ(members.size(), member_count<Job>());
  EXPECT_EQ(unset, (Names{"shell", "stdin", "interactive", "expect"}));
}

// The hashes are those that the first release gives.
TEST(Keys, TheHashOfAJobNeverChanges) {
  Job job = job_with_every_key();
  job.produce = job.produce_optional = job.produce_always = {};
  job.files.clear();
  job.label.clear();
  EXPECT_EQ(job_key(job), "90908f7c2c351f6c980206e1d1fdb714");
  job.shell = "line";
  job.stdin_text = "";
  EXPECT_EQ(job_key(job, 3), "f35572e7538b4663b8fb789f001fa810");
}

TEST(Keys, OnlyWhatIsSaidToCountChangesTheHash) {
  const Job job = job_with_every_key();
  for_each_key([&](const auto& key) {
    if (job.*key.member == Job().*key.member) return;
    Job without = job;
    without.*key.member = Job().*key.member;
    EXPECT_EQ(job_key(without) != job_key(job), counts_in_job_key(key.option.key))
        << key.option.key;
  });
}

TEST(Keys, EveryTextOutsideTheCommandIsRewritten) {
  const Job job = job_with_every_key();
  Job rewritten = job;
  ASSERT_TRUE(
      rewrite_job_texts(rewritten, [](std::string_view text) { return std::string(text) + '!'; }));
  Names changed;
  for_each_key([&](const auto& key) {
    if (rewritten.*key.member != job.*key.member) changed.insert(key.option.key);
  });
  EXPECT_EQ(changed, (Names{"id",
                            "cwd",
                            "env",
                            "stdin_file",
                            "expect_file",
                            "stdout_file",
                            "stderr_file",
                            "read",
                            "write",
                            "mkdir",
                            "hide",
                            "produce",
                            "mount",
                            "overlay",
                            "root",
                            "collect",
                            "user",
                            "hostname",
                            "needs",
                            "label",
                            "allow",
                            "deny",
                            "allow_private",
                            "layer",
                            "join_cgroup",
                            "produce_optional",
                            "produce_always"}));
  EXPECT_FALSE(rewrite_job_texts(rewritten, [](std::string_view) { return std::string(); }));
}

TEST(Keys, EitherSourceOfStdinReplacesADefaultForTheOther) {
  Job defaults;
  ASSERT_TRUE(set_job_option(defaults, "stdin_file", "file"));
  Job job = *parse_job(R"({"argv":["x"],"stdin":"text"})", defaults);
  EXPECT_EQ(job.stdin_file, "");
  ASSERT_TRUE(set_job_option(job, "stdin_file", "file"));
  EXPECT_EQ(job.stdin_text, std::nullopt);
  EXPECT_FALSE(set_job_option(job, "stdin", "text"));
}

}  // namespace
}  // namespace ringfence
