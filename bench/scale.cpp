// What many live jobs, and very many jobs in all, cost.
#include <fmt/format.h>

#include <thread>

#include "bench/rig.hpp"
#include "core/os/os.hpp"
#include "tools/io/console.hpp"
#include "tools/measure/statistics.hpp"

namespace ringfence::rig {
namespace {

void live_sandboxes(benchmark::State& state) {
  constexpr std::size_t kLive = 4000;
  constexpr std::size_t kGroup = 500;
  const Workspace workspace;
  std::string group;
  for (std::size_t job = 0; job < kGroup; ++job)
    group += R"({"op":"submit","job":{"argv":["sleep","1000"]}})"
             "\n";
  while (state.KeepRunning()) {
    const Background server(
        fmt::format("prlimit --nofile=20000 {} serve -j {}", kRingfence, kLive));
    server.send("?\n");
    server.await_lines(1);
    const double idle_kib = server.status("VmRSS");
    std::vector<double> seconds;
    for (std::size_t live = 0; live < kLive; live += kGroup) {
      seconds.push_back(seconds_for([&] {
        server.send(group);
        server.await_lines(kGroup);
      }));
    }
    std::this_thread::sleep_for(std::chrono::seconds(6));
    const double cpu_before = server.cpu_seconds();
    std::this_thread::sleep_for(std::chrono::seconds(3));
    state.counters["idle_cpu_us"] = (server.cpu_seconds() - cpu_before) * 1e6;
    state.counters["first_500_s"] = seconds.front();
    state.counters["last/first"] = seconds.back() / seconds.front();
    state.counters["KiB_per_job"] = (server.status("VmRSS") - idle_kib) / kLive;
    state.counters["threads"] = server.status("Threads");
    state.counters["descriptors"] = server.descriptors();
  }
}
BENCHMARK(live_sandboxes)->Iterations(1)->Unit(benchmark::kSecond);

void long_stream(benchmark::State& state) {
  const Workspace workspace;
  const auto stream = [](std::size_t count) {
    const Background batch(kRingfence + " batch -j4");
    const double seconds = seconds_for([&] {
      for (std::size_t job = 0; job < count; ++job) {
        batch.send(fmt::format(R"({{"id":"job-{}","argv":["/bin/true"]}})"
                               "\n",
                               job));
      }
      batch.send(R"({"argv":["/bin/echo"]})"
                 "\n");
      batch.await_lines(1);
    });
    return std::pair(static_cast<double>(count) / seconds, batch.status("VmHWM") * 1024);
  };
  while (state.KeepRunning()) {
    const auto before = stream(20'000);
    const auto many = stream(200'000);
    const auto after = stream(20'000);
    state.counters["rate_200k/20k"] = 2 * many.first / (before.first + after.first);
    state.counters["bytes_per_id"] = (many.second - before.second) / 180'000;
  }
}
BENCHMARK(long_stream)->Iterations(1)->Unit(benchmark::kSecond);

void merge(benchmark::State& state) {
  const Workspace workspace;
  const auto records = static_cast<std::size_t>(state.range(0));
  for (const std::size_t shard : {0U, 1U}) {
    write_lines(fmt::format("shard-{}", shard), records / 2, [&](std::size_t index) {
      return fmt::format(
          R"({{"v":1,"id":"{0}","seq":{0},"key":"{0}","outcome":"exited","exit_code":0}})",
          2 * index + shard + 1);
    });
  }
  while (state.KeepRunning()) {
    const Background merging(kRingfence + " merge shard-0 shard-1");
    merging.await_lines(records - 10'000);
    state.counters["peak_MiB"] = merging.status("VmHWM") / 1024;
  }
}
BENCHMARK(merge)->Arg(1'000'000)->Arg(10'000'000)->Iterations(1)->Unit(benchmark::kSecond);

Record usage_of(const std::string& line) {
  time_line(fmt::format("{} run --jail none --result usage -- {} > /dev/null", kRingfence, line));
  return read_records("usage").at(0);
}

void report(benchmark::State& state, const std::string& form) {
  const Workspace workspace;
  for (const std::size_t count : {50'000U, 500'000U}) {
    write_lines(std::to_string(count), count, [&](std::size_t index) {
      return fmt::format(R"({{"v":1,"id":"{0}","seq":{0},"key":"{0}","shell":"test {0}",)"
                         R"("outcome":"exited","exit_code":{1},"stderr":"{0:200}","wall_s":0.{0},)"
                         R"("started_at":"2026-01-01T00:00:00.{0:06}Z"}})",
                         count - index, index % 2);
    });
  }
  while (state.KeepRunning()) {
    const Record few = usage_of(fmt::format("{} report {} 50000", kRingfence, form));
    const Record many = usage_of(fmt::format("{} report {} 500000", kRingfence, form));
    state.counters["time_500k/50k"] = in_seconds(*many.wall) / in_seconds(*few.wall);
    state.counters["MiB_50k"] = static_cast<double>(*few.max_rss_bytes >> 20U);
    state.counters["MiB_500k"] = static_cast<double>(*many.max_rss_bytes >> 20U);
  }
}
BENCHMARK_CAPTURE(report, text, "")->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(report, json, "--json")->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(report, csv, "--csv")->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(report, junit, "--junit")->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(report, trace, "--trace")->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(report, html, "--html")->Iterations(1)->Unit(benchmark::kSecond);

/// Measures the time to the first output, for templates of 800,000 and of 8 million jobs.
void template_product(benchmark::State& state) {
  const Workspace workspace;
  for (const std::size_t count : {20U, 200U})
    write_lines(std::to_string(count), count, [](std::size_t n) { return std::to_string(n); });
  Contest contest;
  for (const std::string last : {"20", "200"}) {
    contest.add(last, [&state, last] {
      const Duration began = clock_now();
      const Background batch(
          fmt::format("{} batch -- echo :::: 200 :::: 200 :::: {}", kRingfence, last));
      batch.await_lines(1);
      const double seconds = in_seconds(clock_now() - began);
      state.counters["MiB_" + last] = batch.status("VmHWM") / 1024;
      batch.kill_now();
      return seconds;
    });
  }
  contest.run(state);
  state.counters["first_job_ms"] = contest.median_of("200") * 1e3;
  state.counters["8M/800k"] = contest.ratio("200", "20");
}
BENCHMARK(template_product)->Iterations(11)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
