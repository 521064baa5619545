#include <gtest/gtest.h>

#include <algorithm>

#include "tests/tools/fake/fake_supervisor.hpp"

namespace ringfence {
namespace {

class Batch : public testing::Test {
 protected:
  /// Runs a file with these lines, one job at a time unless the options say otherwise.
  FakeHost::Done batch(const Words& lines, const Words& options) {
    host_.files.write("jobs", join(lines, "\n"));
    Words words{"batch", "-j1", "--results", "r", "jobs"};
    words.insert(words.begin() + 2, options.begin(), options.end());
    return host_.run(words);
  }

  /// The status, and the jobs that ran.
  std::string ran(const Words& lines, const Words& options = {}) {
    const int status = batch(lines, options).status;
    return std::to_string(status) + ": " + host_.commands();
  }

  /// Each record in the journal, as "ID OUTCOME" or "ID EXIT_CODE", with a ? if it is not final.
  Words journal() const {
    Words lines;
    const std::string text = host_.files.read("r");
    for (const std::string_view line : split(text, '\n')) {
      const Record record = *parse_record(line);
      lines.push_back(record.id + ' ' +
                      (record.exit_code ? std::to_string(*record.exit_code)
                                        : std::string(to_string(record.outcome))) +
                      (record.final ? "" : "?"));
    }
    std::ranges::stable_sort(lines, {}, [](const std::string& line) { return line[0]; });
    return lines;
  }

  FakeHost host_;
};

TEST_F(Batch, ResumingGoesByWhatAJobIsAndNotByItsPlace) {
  EXPECT_EQ(ran({"a", "false", "c"}, {"--resume"}), "1: a false c");
  EXPECT_EQ(ran({"a", "false", "c"}), "125: ");
  const Words edited{"d", "c", "false", "A", "c"};
  EXPECT_EQ(ran(edited, {"--resume"}), "1: d A c");
  EXPECT_EQ(ran(edited, {"--resume-failed"}), "1: false");
  EXPECT_EQ(ran({"d", "c"}, {"--resume"}), "0: ");
  EXPECT_EQ(ran({"a"}, {"--overwrite"}), "0: a");
  EXPECT_EQ(journal(), Words{"1 0"});
}

TEST_F(Batch, ATornLastLineIsMended) {
  for (const auto& [lost, again] : {std::pair{1U, "0: d"}, {2U, "0: c d"}, {200U, "0: c d"}}) {
    batch({"a", "b", "c"}, {"--overwrite"});
    const std::string whole = host_.files.read("r");
    host_.files.write("r", whole.substr(0, whole.size() - lost));
    EXPECT_EQ(ran({"a", "b", "c", "d"}, {"--resume"}), again);
    EXPECT_EQ(journal(), (Words{"1 0", "2 0", "3 0", "4 0"}));
  }
}

TEST_F(Batch, AFileThatIsNoJournalIsLeftAlone) {
  for (const char* text : {"my notes", "{\"shell\":\"true\"}\n"}) {
    host_.files.write("r", text);
    EXPECT_EQ(ran({"a"}, {"--resume"}), "125: ");
    EXPECT_EQ(host_.files.read("r"), text);
  }
  EXPECT_EQ(host_.run({"batch", "--results", "jobs", "--overwrite", "jobs"}).status, 125);
}

TEST_F(Batch, EachAttemptHasARecordAndOnlyTheLastIsPrinted) {
  host_.script = [](const Job& job, const std::string& command) {
    return FakeRun{command == "flaky" && job.attempt == 3 ? 0 : 1,
                   command + std::to_string(job.attempt) + '\n'};
  };
  const auto done = batch({"flaky", "broken"}, {"--retries", "2", "--retry-delay", "1ms", "-k"});
  EXPECT_EQ(done.status, 1);
  EXPECT_EQ(done.out, "flaky3\nbroken3\n");
  EXPECT_EQ(journal(), (Words{"1 1?", "1 1?", "1 0", "2 1?", "2 1?", "2 1"}));
}

TEST_F(Batch, HaltingSoonStartsNoMore) {
  EXPECT_EQ(ran({"false", "a", "false", "b"}, {"--halt", "soon,fail=2"}), "1: false a false");
  EXPECT_EQ(journal(), (Words{"1 1", "2 0", "3 1", "4 cancelled"}));
}

TEST_F(Batch, HaltingSoonCancelsNothingThatRuns) {
  host_.script = [](const Job& /*job*/, const std::string& command) {
    return FakeRun{command == "false" ? 1 : 0, command, 2};
  };
  EXPECT_EQ(ran({"false", "a", "b"}, {"-j2", "--halt", "soon"}), "1: false a");
  EXPECT_EQ(journal(), (Words{"1 1", "2 0", "3 cancelled"}));
}

TEST_F(Batch, HaltingNowAlsoStopsWhatRuns) {
  EXPECT_EQ(ran({"sleep", "false", "a"}, {"-j2", "--halt", "now"}), "1: sleep false");
  EXPECT_EQ(journal(), (Words{"1 cancelled", "2 1", "3 cancelled"}));
}

TEST_F(Batch, ASearchThatFindsItsSuccessExits0) {
  EXPECT_EQ(ran({"false", "a", "b"}, {"--halt", "now,success=1"}), "0: false a");
}

TEST_F(Batch, OnlyKeepOrderHoldsBackWhatEndsEarly) {
  host_.script = [](const Job& /*job*/, const std::string& command) {
    return FakeRun{0, command, command == "1" ? 3U : 0U};
  };
  EXPECT_EQ(batch({"1", "2", "3"}, {"-j2"}).out, "213");
  EXPECT_EQ(batch({"1", "2", "3"}, {"-j2", "-k", "--overwrite"}).out, "123");
}

TEST_F(Batch, TheMemoryBudgetAdmitsByLimit) {
  host_.script = [](const Job& job, const std::string& /*command*/) {
    return FakeRun{.ends_after_submits = std::min<std::size_t>(job.seq + 1, 9)};
  };
  EXPECT_EQ(batch(Words(9, "a"), {"-j8", "--memory-budget", "250M", "--memory", "100M"}).status, 0);
  EXPECT_EQ(host_.most_at_once, 2U);
  EXPECT_NE(
      batch({"a"}, {"--memory-budget", "250M", "--memory", "1G"}).err.find("could never start"),
      std::string::npos);
}

TEST_F(Batch, AHigherPriorityStartsFirstAndStillPrintsInOrder) {
  const auto done = batch({R"({"shell":"a"})", R"({"shell":"b","priority":-1})",
                           R"({"shell":"c","priority":2})", R"({"shell":"d"})"},
                          {"-k"});
  EXPECT_EQ(host_.commands(), "c a d b");
  EXPECT_EQ(done.out, "a\nb\nc\nd\n");
}

TEST_F(Batch, AJobWaitsWhileTheSupervisorIsBusy) {
  host_.room = 1;
  EXPECT_EQ(ran({"a", "b", "c"}, {"-j3"}), "0: a b c");
}

TEST_F(Batch, ShardsShareTheJobsAndKeepTheirPositions) {
  EXPECT_EQ(ran({"a", "b", "c", "d"}, {"--shard", "2/2"}), "0: b d");
  EXPECT_EQ(journal(), (Words{"2 0", "4 0"}));
}

}  // namespace
}  // namespace ringfence
