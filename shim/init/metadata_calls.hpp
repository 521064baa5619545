// Landlock does not cover the calls that change a file's mode, owner, times or attributes. So in
// that jail they wait for init, which opens the file, checks where it lies, and makes the change on
// its own descriptor. The job's call never goes on after the check, since its path could change.
#pragma once

#include <linux/seccomp.h>

#include "shim/explain/job_context.hpp"

namespace ringfence {

/// Whether init can make it. The filter refuses the other such calls, as those of 32-bit programs.
bool is_metadata_call(const seccomp_data& call);
/// Returns the errno that the job is to get, or 0.
int make_metadata_call(const JobContext& context, const seccomp_notif& notice);

}  // namespace ringfence
