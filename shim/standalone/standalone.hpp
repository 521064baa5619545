// shim/standalone runs one job without a supervisor, when `ringfence-shim` gets no arguments. It
// reads a JSON config from stdin (see docs/shim.md), and acts as both launcher and supervisor: it
// starts an init (shim/init/init.hpp), sends it the job, and waits for the report.
#pragma once

namespace ringfence {

/// Returns the exit code.
int run_standalone();

}  // namespace ringfence
