#include "core/job/state.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <vector>

#include "core/schedule/sandbox_ledger.hpp"
#include "tests/core/job/model.hpp"

namespace ringfence {
namespace {

struct EveryOrder {
  std::set<std::string> seen;
  std::set<Outcome> outcomes;
  std::size_t endings = 0;

  // Two orders that reach the same state have the same futures, so each state is expanded once.
  void from(const JobModel& model) {
    if (testing::Test::HasFailure() || !seen.insert(model.fingerprint()).second) return;
    const auto moves = model.possible_moves();
    if (model.record) {
      ++endings;
      outcomes.insert(model.record->outcome);
    }
    // With only the optional moves left, a job without a record would hang.
    EXPECT_TRUE(model.record || model.must_move()) << model.history;
    for (const Move move : moves) {
      JobModel next = model;
      next.make(move);
      EXPECT_EQ(next.violation, "") << next.history;
      from(next);
    }
  }
};

TEST(JobState, EveryOrderOfEventsGivesOneTrueRecord) {
  EveryOrder walk;
  for (const bool overflows : {false, true}) {
    for (const bool outsider_holds_pipes : {false, true}) {
      walk.from(JobModel(overflows, outsider_holds_pipes));
    }
  }
  EXPECT_GT(walk.endings, 100U);
  EXPECT_EQ(walk.outcomes,
            (std::set{Outcome::exited, Outcome::signaled, Outcome::timed_out, Outcome::cancelled,
                      Outcome::limit_exceeded, Outcome::start_failed, Outcome::lost}));
}

/// Many jobs share a few slots under a shifting admission limit, and their events interleave.
void simulate(std::uint64_t seed) {
  constexpr std::size_t kJobs = 200;
  constexpr std::size_t kSlots = 8;
  std::mt19937_64 random(seed);
  SandboxLimit limit(kSlots);
  std::vector<JobModel> jobs;
  std::size_t records = 0;
  Instant now{};
  for (std::size_t steps = 0; records < kJobs; ++steps, now += std::chrono::milliseconds(10)) {
    ASSERT_LT(steps, 1'000'000U) << "the jobs never ended";
    if (jobs.size() < 2 * kSlots) jobs.emplace_back(random() % 4 == 0, random() % 4 == 0);
    const auto running =
        static_cast<std::size_t>(std::ranges::count_if(jobs, &JobModel::holds_a_slot));
    ASSERT_LE(running, kSlots);
    JobModel& job = jobs[random() % jobs.size()];
    const auto moves = job.possible_moves();
    const Move move = moves[random() % moves.size()];
    if (move == Move::launch && running >= limit.allowed(now)) continue;
    if (move > Move::program_writes && random() % 8 != 0) continue;
    if (move == Move::start_is_retryable) limit.note_shortage(running - 1, now);
    job.make(move);
    ASSERT_EQ(job.violation, "") << job.history;
    records += std::erase_if(jobs, [](const JobModel& each) { return each.record.has_value(); });
  }
}

TEST(JobState, ManyJobsInSeededOrders) {
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    SCOPED_TRACE(seed);
    simulate(seed);
  }
}

JobEnd end_of(const Report& report) {
  JobState state;
  for (const JobEvent event :
       {JobEvent::launched, JobEvent::report, JobEvent::out_end, JobEvent::err_end}) {
    step(state, event);
  }
  return judge(state, &report);
}

TEST(JobState, ALimitThatInitReportsDecidesWhateverTheExitCode) {
  for (const Limit limit : {Limit::memory, Limit::pids, Limit::file_size}) {
    const Report report{.limit = limit, .started = Instant(1), .measured = {.exit_code = 0}};
    EXPECT_EQ(end_of(report).outcome, Outcome::limit_exceeded);
    EXPECT_EQ(end_of(report).limit, limit);
  }
}

}  // namespace
}  // namespace ringfence
