// Jobs with inputs, outputs, scratch files and limits.
#include <fmt/format.h>

#include <fstream>

#include "bench/rates.hpp"

namespace ringfence::rig {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLimits = "--memory 256M --pids 64 --cpu-time 60s --timeout 60s";

/// Jobs under limits need a cgroup that may be written.
bool skipped_for_limits(benchmark::State& state) {
  const std::string line = fmt::format("{} run {} -- true", kRingfence, kLimits);
  if (std::system(line.c_str()) == 0) return false;  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
  state.SkipWithError("this host cannot enforce the limits");
  return true;
}

/// Small files in a folder of their own.
Words make_inputs(std::size_t folder, std::size_t count) {
  const fs::path holder = fs::absolute(fmt::format("in/{}", folder));
  fs::create_directories(holder);
  Words paths;
  for (std::size_t file = 0; file < count; ++file) {
    paths.push_back(holder / fmt::format("{}.h", file));
    std::ofstream(paths.back()) << "int a;\n";
  }
  return paths;
}

std::string json_list(const Words& words) {
  return fmt::format(R"(["{}"])", fmt::join(words, R"(",")"));
}

/// Each round starts without outputs, as a clean build does.
std::function<double()> from_clean(std::function<double()> rate) {
  return [rate = std::move(rate)] {
    fs::remove_all("out");
    fs::create_directory("out");
    sync();
    return rate();
  };
}

void build_action(benchmark::State& state) {
  constexpr std::size_t kActions = 1000;
  constexpr std::size_t kWithBubblewrap = 200;
  if (skipped_for_limits(state)) return;
  const Workspace workspace;
  const std::string out = fs::absolute("out");
  Commands commands;
  Words wrapped;
  write_lines("jobs", kActions, [&](std::size_t job) {
    const Words inputs = make_inputs(job, 30);
    const std::string output = fmt::format("{}/{}.o", out, job);
    commands.push_back({"/bin/cp", inputs[0], output});
    std::string& line = wrapped.emplace_back();
    for (const std::string& input : inputs) line += fmt::format("--ro-bind {0} {0} ", input);
    line += fmt::format("--bind {0} {0} {1}", out, fmt::join(commands.back(), " "));
    return fmt::format(R"({{"argv":{},"read":{},"produce":["{}"],"read_cwd":false}})",
                       json_list(commands.back()), json_list(inputs), output);
  });
  write_lines("wrapped", kWithBubblewrap, [&](std::size_t job) { return wrapped[job]; });
  Contest contest;
  contest.add("bare", from_clean(bare_rate(commands)));
  contest.add("action", from_clean(rate_of(batch(fmt::format("{} jobs", kLimits)), kActions)));
  contest.add("bwrap",
              from_clean(rate_of(fmt::format("xargs -P{} -L1 {} < wrapped", kAtOnce, kBubblewrap),
                                 kWithBubblewrap)));
  contest.run(state);
  state.counters["bare_per_s"] = contest.median_of("bare");
  state.counters["action/bare"] = contest.ratio("action", "bare");
  state.counters["action_in_bwrap/bare"] = contest.ratio("bwrap", "bare");
}
BENCHMARK(build_action)->Iterations(11)->Unit(benchmark::kSecond);

void limits_and_folder(benchmark::State& state) {
  constexpr std::size_t kLimited = 2000;
  if (skipped_for_limits(state)) return;
  const Workspace workspace;
  write_lines("jobs", kLimited, [](std::size_t job) {
    fs::create_directories(fmt::format("out/{}", job));
    return fmt::format(R"({{"argv":["/bin/true"],"write":["out/{}"]}})", job);
  });
  Contest contest;
  contest.add("bare", bare_rate(Commands(kLimited, {"/bin/true"})));
  contest.add("limited", rate_of(batch(fmt::format("{} jobs", kLimits)), kLimited));
  contest.run(state);
  state.counters["limited/bare"] = contest.ratio("limited", "bare");
}
BENCHMARK(limits_and_folder)->Iterations(11)->Unit(benchmark::kSecond);

void scratch_file(benchmark::State& state) {
  constexpr std::size_t kTouches = 2000;
  const Workspace workspace;
  write_lines("jobs", kTouches, [](std::size_t) { return R"({"argv":["/bin/touch","/tmp/x"]})"; });
  Contest contest;
  contest.add("bare", bare_rate(Commands(kTouches, {"/bin/touch", "x"})));
  contest.add("touch", rate_of(batch("jobs"), kTouches));
  contest.run(state);
  state.counters["touch/bare"] = contest.ratio("touch", "bare");
}
BENCHMARK(scratch_file)->Iterations(11)->Unit(benchmark::kSecond);

/// How many inputs add as much time as one bare spawn takes.
void inputs(benchmark::State& state) {
  const auto count = static_cast<std::size_t>(state.range(0));
  const std::size_t jobs = 120'000 / count;
  // More sets than cells, so that no cell is given the one that it had last.
  constexpr std::size_t kSets = 20;
  const Workspace workspace;
  Words lines;
  for (std::size_t set = 0; set < kSets; ++set) {
    lines.push_back(fmt::format(R"({{"argv":["/bin/true"],"read":{},"read_cwd":false}})",
                                json_list(make_inputs(set, count))));
  }
  write_true_jobs("none", jobs);
  write_lines("different", jobs, [&](std::size_t job) { return lines[job % kSets]; });
  write_lines("same", 4 * jobs, [&](std::size_t) { return lines[0]; });
  Contest contest;
  contest.add("bare", bare_rate(Commands(1000, {"/bin/true"})));
  contest.add("none", rate_of(batch("none"), jobs));
  contest.add("different", rate_of(batch("different"), jobs));
  contest.add("same", rate_of(batch("same"), 4 * jobs));
  contest.run(state);
  for (const std::string name : {"different", "same"}) {
    const double spawns = contest.ratio("bare", name) - contest.ratio("bare", "none");
    state.counters[name + "_per_spawn"] = static_cast<double>(count) / spawns;
  }
}
BENCHMARK(inputs)->Arg(300)->Arg(3000)->Iterations(5)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
