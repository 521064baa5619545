#pragma once

#include <sys/types.h>

#include "ringfence/job.hpp"

namespace ringfence {

/// Makes the job join the cgroups of the process `client` where they are not the server's, since a
/// build farm limits an action by putting its wrapper in one. The job never escapes a limit of
/// either side: if it would, that is an error. A cgroup without limits is passed over if the job
/// has limits of its own.
Status join_cgroups_of(pid_t client, Job& job);

}  // namespace ringfence
