// Ways of running many commands, each as a function that returns commands a second.
#pragma once

#include "bench/rig.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence::rig {

inline constexpr std::size_t kAtOnce = 4;

using Commands = std::vector<Words>;

/// The floor: vfork and exec, with two pipes, and nothing else.
std::function<double()> bare_rate(Commands commands);
/// Of a shell line that runs this many.
std::function<double()> rate_of(std::string line, std::size_t jobs);
/// The line for `ringfence batch` with these arguments.
std::string batch(std::string_view arguments);

}  // namespace ringfence::rig
