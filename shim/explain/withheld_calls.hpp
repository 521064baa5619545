// Explains the system calls that fail in a sandbox whatever its grants are.
#pragma once

#include <linux/seccomp.h>
#include <optional>
#include <vector>
#include "core/policy/denial_list.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

/// Examines a call that the jail's filter refuses. Empty if the refusal is not worth reporting.
std::optional<DeniedAccess> examine_refused_call(const Host& host, const SandboxSpec& spec,
                                                 const seccomp_data& call);

/// The system calls that need a capability, which no job has.
std::vector<long> privileged_calls();
/// Examines a call that the filter allows. `ids` are the ids that the job sees as its own.
std::optional<DeniedAccess> examine_privileged_call(UserIds ids, const seccomp_data& call);

}  // namespace ringfence
