// Whether the figures of `ringfence bench` can be trusted.
#include <fmt/format.h>

#include <array>

#include "bench/rig.hpp"
#include "core/os/os.hpp"
#include "core/support/json_reader.hpp"

namespace ringfence::rig {
namespace {

/// Both tools get the same small environment, since it affects a program's start-up time.
double median_ms(const std::string& tool, const std::string& command, int runs) {
  time_line(
      fmt::format("env -i PATH=/usr/bin:/bin {} -N --warmup 1 --runs {} --export-json out '{}'",
                  tool, runs, command));
  JsonReader reader;
  return 1e3 * *must(reader.parse(must(read_file(AT_FDCWD, "out"))))["results"]
                    .items()
                    .at(0)["median"]
                    .number();
}

void against_hyperfine(benchmark::State& state) {
  const Workspace workspace;
  const std::array<std::pair<std::string, int>, 3> cases{
      {{"expr 1 + 1", 100},
       {"awk \"BEGIN { for (i = 0; i < 200000; i++) x += i }\"", 10},
       {"sleep 0.5", 1}}};
  const auto& [command, runs] = cases.at(static_cast<std::size_t>(state.range(0)));
  Contest contest;
  for (const std::string& tool : {kRingfence + " bench", std::string("hyperfine")}) {
    contest.add(tool == "hyperfine" ? tool : "ringfence",
                [tool, line = command, count = runs + 1] { return median_ms(tool, line, count); });
  }
  contest.run(state);
  state.counters["hyperfine_ms"] = contest.median_of("hyperfine");
  state.counters["ringfence_ms"] = contest.median_of("ringfence");
  state.counters["ringfence/hyperfine"] = contest.ratio("ringfence", "hyperfine");
}
BENCHMARK(against_hyperfine)->DenseRange(0, 2)->Iterations(11)->Unit(benchmark::kSecond);

void against_itself(benchmark::State& state) {
  const Workspace workspace;
  double different = 0;
  while (state.KeepRunning()) {
    time_line(kRingfence + " bench -N --warmup 1 --runs 30 /bin/true /bin/true > out");
    if (must(read_file(AT_FDCWD, "out")).find("no measurable difference") == std::string::npos)
      ++different;
  }
  state.counters["called_different"] = different / static_cast<double>(state.iterations());
}
BENCHMARK(against_itself)->Iterations(300)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ringfence::rig
