#include "core/schedule/scheduler.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "tests/core/schedule/world.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;
using JobIds = std::vector<JobId>;

TEST(Scheduler, EveryJobEndsOnceThroughShortagesDyingSandboxesAndCancels) {
  std::map<std::string, std::size_t> seen;
  for (std::uint64_t seed = 1; seed <= 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    for (int steps = 0; steps < 2000 && !HasFailure(); ++steps) world.step();
    world.settle();
    for (const auto& [what, count] : world.seen) seen[what] += count;
  }
  for (const char* what : {"ran", "cancelled", "lost", "retired", "shortage", "starved",
                           "no sandbox works", "too large"}) {
    EXPECT_GT(seen[what], 20U) << what;
  }
}

Demand wanting(Amounts resources, ClientId client = 0) {
  Demand demand;
  demand.client = client;
  demand.resources = std::move(resources);
  return demand;
}

/// A host on which every sandbox is built or ended at once, and nothing fails.
struct PerfectHost {
  explicit PerfectHost(Capacity capacity) : scheduler(std::move(capacity)) {}

  /// Carries out all directives, and returns the jobs that started.
  JobIds drive() {
    JobIds started;
    while (const auto directive = scheduler.next(now)) {
      if (const auto* build = std::get_if<BuildSandbox>(&*directive)) {
        ++built;
        scheduler.on_sandbox_idle(build->sandbox, now);
      } else if (const auto* retire = std::get_if<RetireSandbox>(&*directive)) {
        ++retired;
        scheduler.on_sandbox_gone(retire->sandbox);
      } else if (const auto* start = std::get_if<StartJob>(&*directive)) {
        sandboxes[started.emplace_back(start->job)] = start->sandbox;
      }
    }
    return started;
  }

  void finish(JobId job) {
    scheduler.on_sandbox_idle(sandboxes.at(job), now);
    scheduler.on_job_done(job);
  }

  JobIds run_all() {
    JobIds order;
    for (JobIds started; !(started = drive()).empty();) {
      for (const JobId job : started) finish(order.emplace_back(job));
    }
    return order;
  }

  Scheduler scheduler;
  std::map<JobId, SandboxId> sandboxes;
  Instant now{};
  int built = 0;
  int retired = 0;
};

TEST(Scheduler, PriorityComesFirstAndClientsTakeTurns) {
  PerfectHost host({1, 8, 8, {}});
  for (const JobId job : {1U, 2U, 3U, 4U}) host.scheduler.submit(job, {.client = 1});
  for (const JobId job : {5U, 6U}) host.scheduler.submit(job, {.client = 2});
  host.scheduler.submit(7, {.client = 1, .priority = 1});
  EXPECT_EQ(host.run_all(), (JobIds{7, 5, 1, 6, 2, 3, 4}));
}

TEST(Scheduler, ALargeJobIsNotStarvedBySmallOnes) {
  PerfectHost host({8, 8, 8, {{{"gpu", {"a", "b"}}}}});
  Demand demand;
  for (const JobId job : {1U, 2U, 3U}) {
    demand.resources["gpu"] = job == 2 ? 2 : 1;
    host.scheduler.submit(job, demand);
  }
  EXPECT_EQ(host.drive(), JobIds{1});
  host.finish(1);
  EXPECT_EQ(host.drive(), JobIds{2});
}

TEST(Scheduler, NorByAnotherClientsWhileItsOwnClientIsServed) {
  PerfectHost host({8, 8, 8, {{{"gpu", {"a", "b"}}}}});
  host.scheduler.submit(1, wanting({{"gpu", 1}}, 2));
  ASSERT_EQ(host.drive(), JobIds{1});
  host.scheduler.submit(2, wanting({{"gpu", 2}}, 1));
  host.scheduler.submit(3, wanting({{"gpu", 1}}, 2));
  host.scheduler.submit(4, {.client = 1});
  EXPECT_EQ(host.drive(), JobIds{4}) << "a job that needs none is not held up";
  host.finish(1);
  EXPECT_EQ(host.drive(), JobIds{2});
}

TEST(Scheduler, AJobThatWaitsKeepsOnlyWhatItWants) {
  PerfectHost host({8, 8, 8, {{{"gpu", {"a"}}}, {}, 30}});
  for (const JobId job : {1U, 2U})
    host.scheduler.submit(job, wanting({{"gpu", 1}, {kMemoryResource, 10}}));
  for (const JobId job : {3U, 4U}) host.scheduler.submit(job, wanting({{kMemoryResource, 10}}));
  EXPECT_EQ(host.drive(), (JobIds{1, 3}));
}

TEST(Scheduler, AStreamOfNewClientsDoesNotStarveAnOldOne) {
  PerfectHost host({1, 8, 8, {}});
  for (const JobId job : {1U, 2U}) host.scheduler.submit(job, {.client = 1});
  ASSERT_EQ(host.drive(), JobIds{1});
  for (const JobId job : {3U, 4U}) host.scheduler.submit(job, {.client = job});
  host.finish(1);
  EXPECT_EQ(host.run_all(), (JobIds{2, 3, 4}));
}

TEST(Scheduler, AClientThatDoesNotReadGivesUpItsPlaces) {
  PerfectHost host({1, 8, 8, {}});
  for (const JobId job : {1U, 2U}) host.scheduler.submit(job, {.client = 1});
  ASSERT_EQ(host.drive(), JobIds{1});
  for (const JobId job : {3U, 4U}) host.scheduler.submit(job, {.client = 2});
  host.scheduler.set_client_paused(1, true);
  EXPECT_EQ(host.drive(), JobIds{});
  host.scheduler.set_blocked(1, true);
  EXPECT_EQ(host.run_all(), (JobIds{3, 4}));
  host.scheduler.set_client_paused(1, false);
  host.scheduler.set_blocked(1, false);
  EXPECT_EQ(host.drive(), JobIds{});
}

TEST(Scheduler, AMixedBatchKeepsItsSandboxesUntilTheyHaveLongBeenIdle) {
  PerfectHost host({1, 100, 8, {}});
  for (JobId job = 1; job <= 50; ++job)
    host.scheduler.submit(job, {{.host_network = job % 2 == 0}});
  EXPECT_EQ(host.run_all().size(), 50U);
  EXPECT_EQ(host.built, 2);
  EXPECT_EQ(host.retired, 0);
  EXPECT_EQ(host.scheduler.next_change(), 5s);
  host.now = 5s;
  host.drive();
  EXPECT_EQ(host.retired, 2);
}

TEST(Scheduler, IdleSandboxesOutlastARunOfStopsButNotForEver) {
  PerfectHost host({1, 100, 8, {}});
  host.scheduler.submit(1, {});
  host.run_all();
  for (; host.retired == 0; host.now += 100ms) {
    host.scheduler.on_stop(host.now);
    host.drive();
  }
  EXPECT_EQ(host.now, Scheduler::kLongestIdle + 100ms);
}

TEST(Scheduler, IdleSandboxesEndFewAtATime) {
  PerfectHost host({10, 100, 10, {}});
  for (JobId job = 1; job <= 10; ++job) host.scheduler.submit(job, {});
  host.run_all();
  std::vector<SandboxId> ending;
  while (const auto directive = host.scheduler.next(6s))
    ending.push_back(std::get<RetireSandbox>(*directive).sandbox);
  ASSERT_EQ(ending.size(), Scheduler::kMostExpiringAtOnce);
  EXPECT_EQ(host.scheduler.next_change(), Scheduler::kLongestIdle);
  host.scheduler.on_sandbox_gone(ending[0]);
  EXPECT_TRUE(host.scheduler.next(6s));
}

TEST(Scheduler, NoNumberOfSpoiltIdleSandboxesFailsAJob) {
  constexpr JobId kSandboxes = 3 * Scheduler::kMostRetries;
  PerfectHost host({kSandboxes, kSandboxes, kSandboxes, {}});
  for (JobId job = 1; job <= kSandboxes; ++job) host.scheduler.submit(job, {});
  ASSERT_EQ(host.run_all().size(), kSandboxes);
  constexpr JobId kLast = kSandboxes + 1;
  host.scheduler.submit(kLast, {});
  for (JobId spoilt = 0; spoilt < kSandboxes; ++spoilt) {
    ASSERT_EQ(host.drive(), JobIds{kLast});
    host.scheduler.on_sandbox_ending(host.sandboxes.at(kLast));
    host.scheduler.on_sandbox_gone(host.sandboxes.at(kLast));
    host.scheduler.on_job_retry(kLast, Fault(Stage::jail, ESTALE, "").of_sandbox(), host.now);
  }
  EXPECT_EQ(host.drive(), JobIds{kLast});
}

TEST(Scheduler, AJobsOwnFaultIsNotTriedAgain) {
  PerfectHost host({1, 8, 8, {}});
  host.scheduler.submit(1, {});
  ASSERT_EQ(host.drive(), JobIds{1});
  host.scheduler.on_job_retry(1, {Stage::grant, ENOENT, "own"}, host.now);
  EXPECT_EQ(std::get<RejectJob>(*host.scheduler.next(host.now)).why.message, "own");
}

}  // namespace
}  // namespace ringfence
