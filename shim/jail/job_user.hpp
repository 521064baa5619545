#pragma once

#include "core/job/user_ids.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A user namespace within this one, in which the caller's ids show as `ids`. `proc` is writable.
/// Call before seccomp forbids it.
Fallible<Fd> make_user_namespace(int proc, UserIds ids);

/// Safe between vfork and exec. False, with errno, on failure.
bool become_job_user(int user_namespace);

}  // namespace ringfence
