// shim/ is the program `ringfence-shim`, which builds sandboxes and runs jobs in them. A supervisor
// starts it as a launcher (launcher/), which clones an init (init/) for each sandbox. Without
// arguments it runs one job by itself (standalone/). Read init/init.hpp next.
#pragma once

#include <span>

namespace ringfence {

/// Runs the shim as a launcher or standalone. `arguments` leaves out the program's name, and also
/// the marker argument that a program passes when it executes itself as the shim.
[[noreturn]] void run_shim(std::span<char*> arguments);

}  // namespace ringfence
