#pragma once

#include <span>

#include "core/job/user_ids.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {

/// A system call that changes a file's owner.
struct OwnerCall {
  long number;
  std::size_t user_argument;  ///< The group follows it.
};
std::span<const OwnerCall> owner_calls();

/// Steps to put before a filter. The kernel answers a change to an unmapped owner with EINVAL,
/// where fakeroot, tar and cp expect the EPERM that they get outside.
FilterProgram refuse_other_owners(UserIds own);

}  // namespace ringfence
