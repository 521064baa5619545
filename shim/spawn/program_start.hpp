// shim/spawn starts a job's program, once its view is ready. This file works out the `SpawnPlan`,
// spawn.hpp carries it out, and start_wait.hpp keeps init answering the supervisor meanwhile.
#pragma once

#include "shim/explain/call_trap.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/host.hpp"
#include "shim/spawn/spawn.hpp"
#include "shim/spawn/start_wait.hpp"

namespace ringfence {

/// Fills in the directory, program, arguments and environment. Unless `keeps_launch`, the last two
/// are moved out of `launch`.
SpawnPlan plan_program(const Host& host, Launch& launch, const View& view,
                       const PreparedJail& prepared, bool keeps_launch);

/// Retries while the program's file is busy, and runs a script without `#!` through /bin/sh.
Fallible<Spawned> start_program(const Host& host, const Launch& launch, const View& view,
                                SpawnPlan& plan, CallTrap* trap, StartWait& wait);

}  // namespace ringfence
