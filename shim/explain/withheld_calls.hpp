// System calls that fail in a sandbox whatever paths it has.
#pragma once

#include <linux/seccomp.h>
#include <optional>
#include <vector>
#include "core/policy/denial_list.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

/// For a call that the jail's filter refuses. Empty if that is no loss.
std::optional<DeniedAccess> examine_refused_call(const Host& host, const SandboxSpec& spec,
                                                 const seccomp_data& call);

/// The calls that take one of root's powers, which no job has.
std::vector<long> privileged_calls();
/// For a call that the filter lets by. `ids` are those that the job sees as its own.
std::optional<DeniedAccess> examine_privileged_call(UserIds ids, const seccomp_data& call);

}  // namespace ringfence
