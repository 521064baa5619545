// The seccomp filter of a watched job: the jail's own, changed to ask init.
#pragma once

#include <linux/seccomp.h>
#include <span>
#include "shim/jail/seccomp.hpp"

namespace ringfence {

/// As a fourth argument, it lets an `execve` by unwatched. Init cannot answer for the job's first
/// one, since it sleeps until that is done. A job that uses it gains nothing but silence.
inline constexpr std::uint32_t kUnwatchedExec = 0x7F5AFE04;

/// It asks about all that `jail` refuses, and about the `watched` calls.
FilterProgram watching_filter(FilterProgram jail, std::span<const long> watched);

/// What the kernel would make of a call under this filter.
std::uint32_t verdict_of(const FilterProgram& filter, const seccomp_data& call);

}  // namespace ringfence
