// The seccomp filter for `explain`: the jail's filter, changed to notify init instead of refusing.
#pragma once

#include <linux/seccomp.h>
#include <span>
#include "shim/jail/seccomp.hpp"

namespace ringfence {

/// An `execve` with this as its fourth argument does not notify init. The job's first exec needs
/// that, since init is suspended in vfork. A job that copies it only hides its own denials.
inline constexpr std::uint32_t kUnwatchedExec = 0x7F5AFE04;

/// Returns a filter that notifies init of the `watched` calls, and of all that `jail` refuses.
FilterProgram watching_filter(FilterProgram jail, std::span<const long> watched);

/// Runs the filter on a call as the kernel would, and returns the SECCOMP_RET_ value.
std::uint32_t verdict_of(const FilterProgram& filter, const seccomp_data& call);

}  // namespace ringfence
