#include "tools/serve/pipelines.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

// The clients are 10, which waits, and 20, which runs. Their parent is 2.
const std::vector<PipelineStage> kStages{{10, false, {}, {1}}, {20, true, {3}, {4}}};

std::set<pid_t> starved_with(std::vector<PipeUser> processes) {
  processes.insert(processes.end(), {{10, 2, {}, {1}}, {20, 2, {3}, {4}}});
  return find_starved_clients(kStages, processes);
}

TEST(Pipelines, PipesAreFollowedDownstreamThroughAnyProcesses) {
  EXPECT_EQ(starved_with({{11, 2, {1}, {2, 1}}, {12, 2, {2}, {3}}}), std::set<pid_t>{20});
  EXPECT_TRUE(starved_with({{11, 2, {1}, {2}}, {12, 2, {5}, {3}}}).empty());
  EXPECT_TRUE(starved_with({{11, 2, {3}, {1}}}).empty());
}

TEST(Pipelines, AProgramThatStartedTheClientsJoinsNoPipes) {
  EXPECT_TRUE(starved_with({{2, 1, {1, 4}, {3}}}).empty());
  EXPECT_TRUE(starved_with({{2, 1}, {1, 0, {1}, {3}}}).empty());
}

}  // namespace
}  // namespace ringfence
