// How reliable `ringfence bench --fail-above` is while the machine's load keeps changing.
#include <fmt/format.h>

#include <random>
#include <thread>

#include "bench/rig.hpp"
#include "core/support/json_reader.hpp"

namespace ringfence::rig {
namespace {

/// Two threads for each CPU. All spin together and then sleep together, for 50 ms to 1.5 s each.
class ChangingLoad {
 public:
  ChangingLoad() {
    for (std::size_t thread = 0; thread < 2 * usable_cpus().size(); ++thread)
      threads_.emplace_back(
          [began = clock_now()](const std::stop_token& stop) { spin(stop, began); });
  }

 private:
  static void spin(const std::stop_token& stop, Duration until) {
    std::mt19937 random(1);  // NOLINT(cert-msc*): all threads need the same periods
    for (bool is_busy = true; !stop.stop_requested(); is_busy = !is_busy) {
      until += std::chrono::milliseconds(50 + random() % 1450);
      while (clock_now() < until) {
        if (!is_busy) std::this_thread::sleep_for(until - clock_now());
      }
    }
  }

  std::vector<std::jthread> threads_;
};

std::string counting_to(double count) {
  return fmt::format("'awk BEGIN{{for(i=0;i<{:.0f};i++);}}'", count);
}

/// How many times longer awk takes to count to `second` than to `first`, on an idle machine.
double ratio_at_rest(double first, double second) {
  time_line(fmt::format("{} bench -N -r 200 --style none --export-json rest --reference {} {}",
                        kRingfence, counting_to(first), counting_to(second)));
  JsonReader reader;
  const std::string text = must(read_file(AT_FDCWD, "rest"));
  return *must(reader.parse_object(text))["results"].items().at(1)["ratio"]["value"].number();
}

/// The argument fixes the number of runs, of about 10 ms each. By default the gate would do more.
void gate(benchmark::State& state) {
  constexpr double kCount = 300'000;
  const Workspace workspace;
  const double slower = kCount * (1 + 0.2 / (ratio_at_rest(kCount, 2 * kCount) - 1));
  state.counters["slowdown_at_rest"] = ratio_at_rest(kCount, slower);
  // The gate exits 3 on a regression, and 4 if it is undecided and the estimate is too high.
  const auto alarms = [&](double count) {
    time_line(fmt::format("{} bench -N -r {} --style none --export-markdown verdict --fail-above "
                          "5% --reference {} {}",
                          kRingfence, state.range(0), counting_to(kCount), counting_to(count)),
              4);
    return must(read_file(AT_FDCWD, "verdict")).find("**regression**") != std::string::npos ? 1 : 0;
  };
  const ChangingLoad load;
  double false_alarms = 0;
  double caught = 0;
  for ([[maybe_unused]] auto trial : state) {
    false_alarms += alarms(kCount);
    caught += alarms(slower);
  }
  state.counters["false_alarms"] = false_alarms;
  state.counters["caught"] = caught;
}
BENCHMARK(gate)->ArgName("runs")->Arg(50)->Iterations(100)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
