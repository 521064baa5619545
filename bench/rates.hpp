// Ways of running many commands. Each is a function that returns the commands run per second.
#pragma once

#include "bench/rig.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence::rig {

inline constexpr std::size_t kAtOnce = 4;

inline constexpr std::string_view kLimits = "--memory 256M --pids 64 --cpu-time 60s --timeout 60s";
using Commands = std::vector<Words>;

/// The fastest possible way: vfork and exec, with two pipes, and nothing else. Each of the `loops`
/// is a thread, which runs `kAtOnce` commands at once.
std::function<double()> bare_rate(const Commands& commands, std::size_t loops = 1);
/// The rate of a shell line that runs `jobs` commands.
std::function<double()> rate_of(std::string line, std::size_t jobs);
/// Skips the benchmark if limits would be sampled.
bool skipped_for_limits(benchmark::State& state);
/// Each round starts with an empty directory `out`, as a clean build does.
std::function<double()> from_clean(std::function<double()> rate);
/// The shell line that runs `ringfence batch` with these arguments.
std::string batch(std::string_view arguments);

}  // namespace ringfence::rig
