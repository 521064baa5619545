// How accurately timeouts fire when many jobs are running.
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "bench/rig.hpp"
#include "core/os/spawn_settings.hpp"
#include "tools/io/console.hpp"
#include "tools/results/quantile.hpp"

namespace ringfence::rig {
namespace {

std::string sleeper_with(double timeout) {
  return fmt::format(R"({{"argv":["sleep","1000"],"timeout":{}}})", timeout);
}

/// Measures from each deadline until the program is reaped, so the time to die is included.
void measure_lateness(benchmark::State& state, std::size_t live, bool with_flood,
                      const std::function<double(std::size_t)>& timeout_of) {
  const Workspace workspace;
  write_lines("jobs", live + (with_flood ? 1 : 0), [&](std::size_t job) {
    if (job == live) return std::string(R"({"argv":["yes"],"timeout":12,"output_max":"1P"})");
    return sleeper_with(timeout_of(job));
  });
  std::vector<double> late_ms;
  while (state.KeepRunning()) {
    time_line(
        fmt::format("{} batch -j {} --json --output-keep 1K jobs > records", kRingfence, live + 1),
        1);
    for (const Record& record : read_records("records")) {
      if (record.outcome != Outcome::timed_out) throw std::runtime_error(to_json(record));
      if (record.seq <= live)
        late_ms.push_back((in_seconds(*record.wall) - timeout_of(record.seq - 1)) * 1e3);
    }
  }
  std::ranges::sort(late_ms);
  state.counters["median_ms"] = quantile(late_ms, 0.5);
  state.counters["p99_ms"] = quantile(late_ms, 0.99);
}

void lateness(benchmark::State& state) {
  measure_lateness(state, 1000, state.range(0) != 0,
                   [](std::size_t job) { return 6.0 + 0.005 * static_cast<double>(job); });
}
BENCHMARK(lateness)->ArgName("flood")->Arg(0)->Arg(1)->Iterations(1)->Unit(benchmark::kSecond);

/// All jobs have the same timeout, so the deadlines are as far apart as the starts were.
void lateness_of_4000(benchmark::State& state) {
  measure_lateness(state, 4000, false, [](std::size_t) { return 20.0; });
}
BENCHMARK(lateness_of_4000)->Iterations(1)->Unit(benchmark::kSecond);

constexpr std::size_t kEndingAtOnce = 1000;

/// Lets the programs reach their sleep, and the kernel finish its deferred work.
void let_settle() { std::this_thread::sleep_for(std::chrono::seconds(1)); }

double kill_and_wait() {
  std::vector<pid_t> pids(kEndingAtOnce);
  for (pid_t& pid : pids) pid = must(SpawnSettings().spawn("/bin/sleep", {"sleep", "1000"}));
  let_settle();
  return seconds_for([&] {
    for (const pid_t pid : pids) kill(pid, SIGTERM);
    for (const pid_t pid : pids) waitpid(pid, nullptr, 0);
  });
}

/// Timeouts count from each job's own start, so a signal is used to stop all jobs at one moment.
double stop_a_batch() {
  write_lines("jobs", kEndingAtOnce, [](std::size_t) { return "echo; exec sleep 1000"; });
  std::optional<Background> running(
      fmt::format("{} batch -j {} --line-buffer --results records --overwrite jobs", kRingfence,
                  kEndingAtOnce));
  running->await_lines(kEndingAtOnce);
  let_settle();
  const Duration stopped = clock_now(CLOCK_REALTIME);
  running.reset();
  Duration last{};
  for (const Record& record : read_records("records"))
    last = std::max<Duration>(last, record.started_at->time_since_epoch() + *record.wall);
  return in_seconds(last - stopped);
}

void one_deadline(benchmark::State& state) {
  const Workspace workspace;
  Contest contest;
  contest.add("bare", kill_and_wait);
  contest.add("ringfence", stop_a_batch);
  contest.run(state);
  state.counters["bare_ms"] = contest.median_of("bare") * 1e3;
  state.counters["ringfence_ms"] = contest.median_of("ringfence") * 1e3;
  state.counters["time/bare"] = contest.ratio("ringfence", "bare");
}
BENCHMARK(one_deadline)->Iterations(5)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
