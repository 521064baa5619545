#pragma once

#include <span>

namespace ringfence {

/// The whole shim, in either role. `arguments` are those after the program's name, and after the
/// hidden first argument of a self-exec.
[[noreturn]] void run_shim(std::span<char*> arguments);

}  // namespace ringfence
