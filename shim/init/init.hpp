// shim/init is a sandbox's first process. It receives jobs from the supervisor, runs
// them one at a time, and sends back a report for each. init.cpp holds that loop.
//
// Read job_run.cpp next: `JobRun::run` lists the steps of a job. It plans the view, opens the
// streams (streams.hpp), prepares the jail, starts the program (shim/spawn), waits until all of the
// job's processes are gone (job_watch.hpp), and publishes the outputs.
#pragma once

#include <sys/types.h>

#include "core/wire/requests.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

struct NewSandbox {
  pid_t pid = -1;
  Fd pidfd;
  Fd channel;
};

/// Clones this process into the init of a new sandbox, which runs jobs until its channel closes.
Fallible<NewSandbox> start_sandbox(Host& host, std::uint64_t sandbox, const SandboxSpec& spec);

}  // namespace ringfence
