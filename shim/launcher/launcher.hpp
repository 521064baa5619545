// shim/launcher is the process that makes sandboxes for a supervisor. It does the costly set-up
// once (`Host`, in shim/jail/host.hpp), and then clones an init (shim/init/init.hpp) per request.
// The supervisor gets each init's socket and pidfd, and sends jobs straight to that init. The
// launcher reaps the inits, and cleans up after any that crash.
#pragma once

namespace ringfence {

/// Serves the supervisor on descriptor 3 until it leaves. Returns the exit code.
int run_launcher();

}  // namespace ringfence
