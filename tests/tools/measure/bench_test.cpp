#include <gtest/gtest.h>

#include "tests/tools/fake/fake_supervisor.hpp"

namespace ringfence {
namespace {

/// A command that is a number takes that many milliseconds, give or take 1%.
class Bench : public testing::Test {
 protected:
  Bench() {
    host_.script = [this](const Job& /*job*/, const std::string& command) {
      if (command == "false") return FakeRun{1};
      const auto micros =
          to_number<int>(command).value_or(1) * (host_.submitted.size() % 3 == 0 ? 990 : 1010);
      return FakeRun{.wall = std::chrono::microseconds(micros)};
    };
  }

  FakeHost::Done bench(std::string_view options) {
    Words words{"bench", "-N"};
    for (const std::string_view word : split(options, ' ')) words.emplace_back(word);
    return host_.run(words);
  }

  void save_baseline(const std::string& times) const {
    host_.files.write("base", R"({"results":[{"command":"new","times":[)" + times + "]}]}");
  }

  FakeHost host_;
};

TEST_F(Bench, CommandsTakeTurnsInASeededOrder) {
  const auto order = [&](const std::string& seed) {
    bench("-r20 --seed " + seed + " a b");
    return host_.commands();
  };
  const std::string first = order("1");
  std::set<std::string> rounds;
  for (std::size_t at = 0; at < first.size(); at += 4) rounds.insert(first.substr(at, 3));
  EXPECT_EQ(rounds, (std::set<std::string>{"a b", "b a"}));
  EXPECT_EQ(order("1"), first);
  EXPECT_NE(order("2"), first);
}

TEST_F(Bench, OnlyTheNamedFailuresAreIgnored) {
  EXPECT_EQ(bench("-r1 --ignore-failure=1,3 false").status, 0);
  EXPECT_EQ(bench("-r1 --ignore-failure=2,3 false").status, 1);
}

TEST_F(Bench, OnlyASupportedRegressionFails) {
  for (const auto& [times, status] : {std::pair{"0.001,0.0011,0.001,0.0011", 3},
                                      {"99,100", 0},
                                      // These two are undecided, and their estimate settles it.
                                      {"0.0001,0.01", 4},
                                      {"0.0001,0.03", 0}}) {
    save_baseline(times);
    EXPECT_EQ(bench("-r30 -n new --baseline base --fail-above 5% 10").status, status) << times;
  }
  EXPECT_EQ(bench("-r30 -n other --baseline base --fail-above 5% 10").status, 125);
}

TEST_F(Bench, AReferenceIsMeasuredInTheSameRun) {
  EXPECT_EQ(bench("-r10 --fail-above 5% --reference 100 110").status, 3);
  EXPECT_EQ(bench("-r10 --fail-above 5% --reference 100 101").status, 0);
}

TEST_F(Bench, ACommandThatEndsOtherwiseDoesNotPass) {
  bench("-r4 -n new --export-json base 100");
  for (const std::string against : {"--reference 100", "--baseline base"}) {
    const auto done = bench("-r4 -i --fail-above 5% --export-json j -n new " + against + " false");
    EXPECT_EQ(done.status, 1);
    EXPECT_NE(done.err.find("it exited 1"), std::string::npos);
    EXPECT_NE(host_.files.read("j").find(R"("verdict":"incomplete")"), std::string::npos);
  }
}

TEST_F(Bench, OnlyARunThatPassesReplacesItsBaseline) {
  const std::string gate = "-r4 -n new --fail-above 5% --baseline base --export-json base ";
  for (const auto& [times, command] :
       {std::pair{"0.001,0.0011,0.001", "10"}, {"0.0001,0.01", "10"}, {"1,2", "false"}}) {
    save_baseline(times);
    const std::string saved = host_.files.read("base");
    EXPECT_NE(bench(gate + command).status, 0) << times;
    EXPECT_EQ(host_.files.read("base"), saved) << times;
  }
  save_baseline("99,100");
  EXPECT_EQ(bench(gate + "10").status, 0);
  EXPECT_NE(host_.files.read("base").find("exit_codes"), std::string::npos);
}

TEST_F(Bench, AGateThatCouldMisleadIsRefused) {
  for (const auto& [options, cause] : {std::pair{"--fail-above 5% a", "--reference"},
                                       {"--reference a --baseline b a", "exclude"},
                                       {"--reference a --fail-above 5% -s a -s b a", "--order"},
                                       {"--output out a", "./"},
                                       {"--ignore-failure=x a", "exit status"},
                                       {"--metric speed a", "wall, cpu, memory"}}) {
    const auto done = bench(options);
    EXPECT_EQ(done.status, 125);
    EXPECT_NE(done.err.find(cause), std::string::npos) << done.err;
  }
}

}  // namespace
}  // namespace ringfence
