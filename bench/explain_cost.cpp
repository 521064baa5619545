// What `explain` adds to a C++ compile.
#include "bench/rig.hpp"

namespace ringfence::rig {
namespace {

/// The shorter compile is the worst case: most of its time goes to finding and opening headers.
const std::vector<std::vector<std::string>> kSources{
    {"#include <iostream>", "int main() { std::cout << 1; }"},
    {"#include <bits/stdc++.h>", "int main() { std::cout << std::filesystem::path(\"a\"); }"},
};

void explain_cost(benchmark::State& state) {
  const Workspace workspace;
  const auto& source = kSources.at(static_cast<std::size_t>(state.range(0)));
  write_lines("a.cpp", source.size(), [&](std::size_t line) { return source[line]; });
  const std::string compile = "g++ -std=c++20 -O2 -c a.cpp -o /dev/null";
  Contest contest;
  contest.add("bare", [&] { return time_line(compile); });
  contest.add("off", [&] { return time_line(kRingfence + " run -- " + compile); });
  contest.add("on", [&] { return time_line(kRingfence + " run --explain -- " + compile); });
  contest.run(state);
  state.counters["bare_s"] = contest.median_of("bare");
  state.counters["off/bare"] = contest.ratio("off", "bare");
  state.counters["on/off"] = contest.ratio("on", "off");
}
BENCHMARK(explain_cost)
    ->ArgName("all_headers")
    ->Arg(0)
    ->Arg(1)
    ->Iterations(11)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ringfence::rig
