// On a host with systemd, a cgroup is ours to manage only if systemd has delegated it. A launcher
// that has none asks for a scope, and moves there. The supervisor stays where it was started, so a
// login session lasts as long as its batch, and stopping a service still ends the service's jobs.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/support/fault.hpp"

namespace ringfence {

/// Whether this cgroup is a unit that systemd stops when the kernel kills one of its processes for
/// want of memory, as it does unless the unit is delegated. Call it while the host's mounts are
/// visible.
bool is_stopped_on_oom(std::string_view directory);

struct ScopePlace {
  std::string bus;    ///< The socket on which the user's or the system's manager answers.
  std::string slice;  ///< Where the scope is to lie.
  std::string kept;   ///< The deepest of our cgroups that the scope is beneath too.
  bool operator==(const ScopePlace&) const = default;
};

/// Where a process of `user` in the v2 cgroup `path`, such as /user.slice/..., could have a scope.
/// Empty unless that is a login session or a unit of the user's own. Any other cgroup is someone
/// else's means of limiting or accounting for us.
std::optional<ScopePlace> place_for_scope(std::string_view path, uid_t user);

/// Moves this process to a new delegated scope. Call it while the host's mounts are visible.
Fallible<> enter_new_scope(const ScopePlace& place);

}  // namespace ringfence
