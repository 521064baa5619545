// Python jobs that are forks of a template, beside cold starts and multiprocessing's fork server.
#include <fmt/format.h>

#include "bench/rates.hpp"

namespace ringfence::rig {
namespace {

constexpr std::size_t kForkedJobs = 2000;
constexpr std::size_t kForkServerJobs = 400;

struct PythonScript {
  std::string_view modules;
  std::string_view code;
  std::size_t cold_jobs;
};
constexpr std::array kPythonScripts{
    PythonScript{"json,re,collections",
                 "import collections, json, re; "
                 "print(json.dumps(collections.Counter(re.findall('a', 'banana'))))",
                 200},
    PythonScript{"numpy", "import numpy; print(numpy.arange(10).sum())", 48}};

constexpr std::string_view kThroughMap = R"(import sys, ringfence
program, at_once, modules, count = sys.argv[1:]
code = open('main.py').read()
jobs = ({'files': {'main.py': f'{code}# {number}'}} for number in range(int(count)))
with ringfence.Supervisor(program=program, jobs=at_once) as supervisor:
    records = supervisor.map(jobs, argv=[sys.executable, 'main.py'], preload=modules,
                             memory='256M', pids=64, timeout=60)
    assert all(each.succeeded and each.preloaded for each in records))";

/// One process for each job, as Ringfence has, but with no sandbox, limits, pipes or finalisation.
constexpr std::string_view kThroughForkServer = R"(import multiprocessing, runpy, sys
from multiprocessing.connection import wait
at_once, modules, count = sys.argv[1:]
context = multiprocessing.get_context('forkserver')
context.set_forkserver_preload([*modules.split(','), 'runpy', 'pkgutil',
                                'multiprocessing.popen_forkserver'])
running, left = {}, int(count)
while running or left:
    while left and len(running) < int(at_once):
        process = context.Process(target=runpy.run_path, args=['main.py'])
        process.start()
        running[process.sentinel] = process
        left -= 1
    for process in map(running.pop, wait(list(running))):
        process.join()
        assert process.exitcode == 0)";

void warm_python(benchmark::State& state) {
  const Workspace workspace;
  if (skipped_for_limits(state)) return;
  const PythonScript& script = kPythonScripts.at(static_cast<std::size_t>(state.range(0)));
  const auto write_text = [](const char* path, std::string_view text) {
    write_lines(path, 1, [&](std::size_t) { return std::string(text); });
  };
  write_text("main.py", script.code);
  write_text("map.py", kThroughMap);
  write_text("fork_server.py", kThroughForkServer);
  write_lines("jobs", kForkedJobs,
              [](std::size_t) { return R"({"argv":["/usr/bin/python3","main.py"]})"; });
  const std::string jobs =
      fmt::format("--memory 256M --pids 64 --timeout 60s --preload {} jobs", script.modules);

  Contest contest;
  contest.add("cold", bare_rate(Commands(script.cold_jobs, {"/usr/bin/python3", "main.py"})));
  contest.add("warm", rate_of(batch(jobs), kForkedJobs));
  contest.add("map", rate_of(fmt::format("PYTHONPATH={} /usr/bin/python3 map.py {} {} {} {}",
                                         RINGFENCE_PYTHON, kRingfence, kAtOnce, script.modules,
                                         kForkedJobs),
                             kForkedJobs));
  // Given with -c, so that the fork server's children have no main script to import again.
  contest.add(
      "fork_server",
      rate_of(fmt::format("/usr/bin/python3 -c \"$(cat fork_server.py)\" {} {} {} > /dev/null",
                          kAtOnce, script.modules, kForkServerJobs),
              kForkServerJobs));
  contest.run(state);
  state.counters["cold_per_s"] = contest.median_of("cold");
  for (const std::string name : {"warm", "map", "fork_server"})
    state.counters[name + "/cold"] = contest.ratio(name, "cold");
  state.counters["map/warm"] = contest.ratio("map", "warm");
}
BENCHMARK(warm_python)->ArgName("numpy")->Arg(0)->Arg(1)->Iterations(3)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
