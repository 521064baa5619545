// Jobs with inputs, outputs, scratch files and limits.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <fstream>

#include "bench/rates.hpp"
#include "core/support/path.hpp"

namespace ringfence::rig {
namespace {

namespace fs = std::filesystem;

/// Creates `count` small files in a directory of their own, and returns their paths.
Words make_inputs(std::size_t directory, std::size_t count) {
  const fs::path holder = fs::absolute(fmt::format("in/{}", directory));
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

std::string action(const Words& inputs, const std::string& output, bool read_cwd) {
  return fmt::format(
      R"({{"argv":["/bin/cp","{0}","{1}"],"read":{2},"produce":["{1}"],"read_cwd":{3}}})",
      inputs[0], output, json_list(inputs), read_cwd);
}

std::string bubblewrap_arguments(const Words& inputs, const std::string& output) {
  std::string line;
  for (const std::string& input : inputs) line += fmt::format("--ro-bind {0} {0} ", input);
  return line +
         fmt::format("--bind {0} {0} /bin/cp {1} {2}", parent_path(output), inputs[0], output);
}

/// Keeps this process, and all that it starts, on its first `count` CPUs.
class FewerCpus {
 public:
  explicit FewerCpus(std::size_t count) {
    cpu_set_t fewer{};
    const auto cpus = usable_cpus();
    for (const unsigned cpu : std::span(cpus).first(count)) CPU_SET(cpu, &fewer);
    if (sched_getaffinity(0, sizeof all_, &all_) != 0 ||
        sched_setaffinity(0, sizeof fewer, &fewer) != 0)
      throw std::runtime_error("cannot choose the CPUs");
  }
  FewerCpus(const FewerCpus&) = delete;
  FewerCpus& operator=(const FewerCpus&) = delete;
  ~FewerCpus() { sched_setaffinity(0, sizeof all_, &all_); }

 private:
  cpu_set_t all_{};
};

/// Both sides run two jobs for each CPU. Bare gets a loop for every two CPUs, since one loop could
/// not keep many busy.
void cores(benchmark::State& state) {
  const auto cpus = static_cast<std::size_t>(state.range(0));
  if (cpus > usable_cpus().size()) return state.SkipWithError("this host has too few CPUs");
  const FewerCpus fewer(cpus);
  const Workspace workspace;
  const std::size_t empty_jobs = 1500 * cpus;
  const std::size_t actions = 250 * cpus;
  write_true_jobs("jobs", empty_jobs);
  Commands copies;
  write_lines("actions", actions, [&](std::size_t job) {
    const Words inputs = make_inputs(job, 30);
    copies.push_back({"/bin/cp", inputs[0], fs::absolute(fmt::format("out/{}.o", job))});
    return action(inputs, copies.back()[2], false);
  });
  const std::string line = fmt::format("{} batch -j{} ", kRingfence, 2 * cpus);
  Contest contest;
  contest.add("bare_true", bare_rate(Commands(empty_jobs, {"/bin/true"}), cpus / 2));
  contest.add("true", rate_of(line + "jobs", empty_jobs));
  contest.add("bare_action", from_clean(bare_rate(copies, cpus / 2)));
  contest.add("action", from_clean(rate_of(line + "actions", actions)));
  contest.run(state);
  for (const std::string name : {"true", "action"}) {
    state.counters[name + "_per_s"] = contest.median_of(name);
    state.counters[name + "_of_bare"] = contest.ratio(name, "bare_" + name);
  }
}
BENCHMARK(cores)->RangeMultiplier(2)->Range(2, 16)->Iterations(3)->Unit(benchmark::kSecond);

void build_action(benchmark::State& state) {
  constexpr std::size_t kActions = 1000;
  constexpr std::size_t kWithBubblewrap = 100;
  if (skipped_for_limits(state)) return;
  const Workspace workspace;
  std::vector<Words> inputs;
  Words outputs;
  Commands commands;
  for (std::size_t job = 0; job < kActions; ++job) {
    inputs.push_back(make_inputs(job, 30));
    outputs.push_back(fs::absolute(fmt::format("out/{}.o", job)));
    commands.push_back({"/bin/cp", inputs[job][0], outputs[job]});
  }
  write_lines("action", kActions,
              [&](std::size_t job) { return action(inputs[job], outputs[job], false); });
  write_lines("beside_inputs", kActions,
              [&](std::size_t job) { return action(inputs[job], inputs[job][0] + ".o", false); });
  write_lines("in_read_directory", kActions,
              [&](std::size_t job) { return action(inputs[job], outputs[job], true); });
  write_lines("wrapped", kWithBubblewrap,
              [&](std::size_t job) { return bubblewrap_arguments(inputs[job], outputs[job]); });
  Contest contest;
  contest.add("bare", from_clean(bare_rate(commands)));
  const Words ways{"action", "beside_inputs", "in_read_directory"};
  for (const std::string& way : ways)
    contest.add(way, from_clean(rate_of(batch(fmt::format("{} {}", kLimits, way)), kActions)));
  contest.add("bwrap",
              from_clean(rate_of(fmt::format("xargs -P{} -L1 {} < wrapped", kAtOnce, kBubblewrap),
                                 kWithBubblewrap)));
  contest.run(state);
  state.counters["bare_per_s"] = contest.median_of("bare");
  for (const std::string& way : ways) state.counters[way + "/bare"] = contest.ratio(way, "bare");
  state.counters["action_in_bwrap/bare"] = contest.ratio("bwrap", "bare");
}
BENCHMARK(build_action)->Iterations(7)->Unit(benchmark::kSecond);

void limits_and_directory(benchmark::State& state) {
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
BENCHMARK(limits_and_directory)->Iterations(7)->Unit(benchmark::kSecond);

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
BENCHMARK(scratch_file)->Iterations(7)->Unit(benchmark::kSecond);

/// Measures how many input files add as much time to a job as one bare spawn takes.
void inputs(benchmark::State& state) {
  const auto count = static_cast<std::size_t>(state.range(0));
  const std::size_t jobs = 120'000 / count;
  // There are more sets than sandboxes, so that no sandbox gets the same set twice in a row.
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
