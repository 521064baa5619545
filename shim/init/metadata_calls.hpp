// Landlock does not cover the calls that change a file's mode, owner, times or attributes. So the
// `landlock` jail pauses them, and init opens the file, checks where it lies, and makes the change
// itself. The job's own call never continues, since the job could swap the path after the check.
#pragma once

#include <linux/seccomp.h>

#include "shim/explain/job_context.hpp"

namespace ringfence {

/// Whether init can make this call for the job. The rest, such as 32-bit calls, are refused.
bool is_metadata_call(const seccomp_data& call);
/// Returns the errno that the job is to get, or 0.
int make_metadata_call(const JobContext& context, const seccomp_notif& notice);

}  // namespace ringfence
