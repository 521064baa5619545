// What it costs to sample a job's limits where there is no cgroup, and how far a job gets past one.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "bench/rates.hpp"

namespace ringfence::rig {
namespace {

constexpr double kMebibytes = 1U << 20U;

std::optional<OrdinaryUser> user_without_cgroups(benchmark::State& state) {
  auto user = OrdinaryUser::if_root();
  if (!user) state.SkipWithError("it takes root to become a user who has no cgroup");
  if (user) must(checked(chown(".", OrdinaryUser::kId, OrdinaryUser::kId), Stage::bench, "chown"));
  return user;
}

double children_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

Record record_of(const std::string& ringfence, std::string_view options, std::string_view code) {
  write_lines("job.py", 1, [&](std::size_t) { return "import os, time\n" + std::string(code); });
  constexpr int kPassedALimit = 137;
  time_line(fmt::format("{} run {} --result record /usr/bin/python3 -S job.py 2> /dev/null",
                        ringfence, options),
            kPassedALimit);
  return read_records("record").at(0);
}

double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

/// The job uses one second of CPU time in all, so any further CPU time is Ringfence's.
void sampling_cost(benchmark::State& state) {
  const Workspace workspace;
  const auto user = user_without_cgroups(state);
  if (!user) return;
  const auto processes = state.range(0);
  const std::string code = fmt::format(
      "data = b'x' * (50 << 20)\n"
      "for _ in range({0} - 1):\n  if not os.fork(): break\n"
      "while time.process_time() < 1 / {0}: pass\n"
      "try:\n  while True: os.wait()\nexcept ChildProcessError: pass",
      processes);
  Contest contest;
  for (const auto& [name, options] :
       {std::pair{"none", std::string_view()}, {"sampled", kLimits}}) {
    contest.add(name, [&, limits = options] {
      const double before = children_cpu_seconds();
      const Record record = record_of(user->ringfence, limits, code);
      if (!record.succeeded()) throw std::runtime_error("the job failed");
      return (children_cpu_seconds() - before) / in_seconds(*record.user + *record.sys);
    });
  }
  contest.run(state);
  state.counters["cpu_sampled/none"] = contest.ratio("sampled", "none");
}
BENCHMARK(sampling_cost)->ArgName("processes")->Arg(1)->Arg(16)->Iterations(9);

void sampling_rate(benchmark::State& state) {
  const Workspace workspace;
  const auto user = user_without_cgroups(state);
  if (!user) return;
  constexpr std::size_t kJobs = 3000;
  write_true_jobs("jobs", kJobs);
  const std::string line =
      fmt::format("{} batch -j{} jobs 2> /dev/null ", user->ringfence, kAtOnce);
  Contest contest;
  contest.add("none", rate_of(line, kJobs));
  contest.add("sampled", rate_of(line + std::string(kLimits), kJobs));
  contest.run(state);
  state.counters["rate_sampled/none"] = contest.ratio("sampled", "none");
}
BENCHMARK(sampling_rate)->Iterations(7);

/// Each job goes for its limit as fast as it can. The figures are what it got beyond that.
void sampling_overshoot(benchmark::State& state) {
  const Workspace workspace;
  const auto user = user_without_cgroups(state);
  if (!user) return;
  std::map<std::string, std::vector<double>> beyond;
  const auto stopped = [&](std::string_view options, std::string_view code) {
    Record record = record_of(user->ringfence, options, code);
    if (!record.limit) throw std::runtime_error("a job was not stopped by its limit");
    return record;
  };
  const auto beyond_memory = [&](int limit, const std::string& start) {
    const Record hog =
        stopped(fmt::format("--memory {}M", limit), start + "data = b'x' * (4 << 30)");
    return static_cast<double>(*hog.max_rss_bytes) / kMebibytes - limit;
  };
  for ([[maybe_unused]] auto round : state) {
    beyond["MiB"].push_back(beyond_memory(256, ""));
    beyond["MiB_after_sleep"].push_back(
        beyond_memory(16, "time.sleep(0.5 + os.getpid() % 100 / 1000)\n"));
    const Record busy = stopped("--cpu-time 300ms", "os.fork()\nwhile True: pass");
    beyond["cpu_ms"].push_back(1000 * in_seconds(*busy.user + *busy.sys) - 300);
    // In this jail no fork is refused. The storm is bounded, and ends by itself.
    const Record storm = stopped("--pids 64 --jail landlock --stdout-file forks",
                                 "for _ in range(999):\n"
                                 "  if not os.fork(): time.sleep(9); os._exit(0)\n"
                                 "  os.write(1, b'x')\ntime.sleep(9)");
    beyond["processes"].push_back(static_cast<double>(storm.out.bytes.value_or(0)) + 1 - 64);
  }
  for (auto& [name, figures] : beyond) {
    std::ranges::sort(figures);
    state.counters[name + "_median"] = figures[figures.size() / 2];
    state.counters[name + "_worst"] = figures.back();
  }
}
BENCHMARK(sampling_overshoot)->Iterations(21);

}  // namespace
}  // namespace ringfence::rig
