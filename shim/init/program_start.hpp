// Starts a job's program, once its view is ready.
#pragma once

#include "shim/explain/call_trap.hpp"
#include "shim/init/channel.hpp"
#include "shim/init/spawn.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

/// Fills in the directory, program, arguments and environment. Unless `keeps_launch`, the last two
/// are moved out of `launch`.
SpawnPlan plan_program(const Host& host, Launch& launch, const View& view,
                       const PreparedJail& prepared, bool keeps_launch);

/// Retries while the program's file is busy, and runs a script without `#!` through /bin/sh.
Fallible<Spawned> start_program(const Host& host, const Launch& launch, const View& view,
                                SpawnPlan& plan, CallTrap* trap, StartWait& wait);

}  // namespace ringfence
