#include "shim/explain/withheld_calls.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <algorithm>
#include <array>
#include "shim/explain/watch_filter.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {

namespace {

struct PrivilegedCall {
  long number;
  const char* name;
  std::size_t ids = 0;  ///< How many arguments are ids. Naming one's own id needs no privilege.
  std::uint32_t UserIds::*own = nullptr;
};

constexpr auto kPrivilegedCalls = std::to_array<PrivilegedCall>({
    {SYS_mount, "mount"},
    {SYS_fsopen, "fsopen"},
    {SYS_umount2, "umount2"},
    {SYS_chroot, "chroot"},
    {SYS_pivot_root, "pivot_root"},
    {SYS_setns, "setns"},
    {SYS_unshare, "unshare"},
    {SYS_sethostname, "sethostname"},
    {SYS_setgroups, "setgroups"},
    {SYS_setuid, "setuid", 1, &UserIds::user},
    {SYS_setreuid, "setreuid", 2, &UserIds::user},
    {SYS_setresuid, "setresuid", 3, &UserIds::user},
    {SYS_setgid, "setgid", 1, &UserIds::group},
    {SYS_setregid, "setregid", 2, &UserIds::group},
    {SYS_setresgid, "setresgid", 3, &UserIds::group},
});

bool names_another(std::uint64_t argument, std::uint32_t own) {
  const auto id = static_cast<std::uint32_t>(argument);
  return id != own && id != ~0U;
}

const OwnerCall* as_owner_call(const seccomp_data& call) {
  const auto found = std::ranges::find(owner_calls(), call.nr, &OwnerCall::number);
  return found == owner_calls().end() ? nullptr : &*found;
}

DeniedAccess denied_call(std::string name, std::string cure = {}) {
  return {"syscall", std::move(name), {std::move(cure)}};
}

}  // namespace

std::optional<DeniedAccess> examine_refused_call(const Host& host, const SandboxSpec& spec,
                                                 const seccomp_data& call) {
  const std::string name(call.arch == own_abi() ? name_of_denied_call(call.nr) : "");
  if (call.arch == own_abi() && as_owner_call(call) != nullptr)
    return geteuid() == 0 ? std::optional(denied_call("chown")) : std::nullopt;
  // Callers of clone3 fall back to clone, so its refusal does no harm.
  if (call.nr == SYS_clone3) return std::nullopt;
  if (name.empty()) return denied_call("number " + std::to_string(call.nr) + " of another ABI");
  if (host.has_namespaces() || name == "sched_setaffinity") return denied_call(name);

  // The address cannot be reported, since the job is refused the socket before it can connect.
  const auto family = static_cast<int>(call.args[0]);
  if (name == "socket" && !spec.host_network && (family == AF_INET || family == AF_INET6))
    return DeniedAccess{"connect", "network", {"--net host"}};
  // Any name lookup first asks netlink for the machine's addresses, so do not report that.
  if (name == "socket" && family == AF_NETLINK) return std::nullopt;
  const bool namespaces_allow =
      (verdict_of(namespace_jail_filter(), call) & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW;
  return denied_call(name, namespaces_allow ? "--jail namespace" : "");
}

std::vector<long> privileged_calls() {
  std::vector<long> numbers;
  numbers.reserve(kPrivilegedCalls.size() + owner_calls().size());
  for (const PrivilegedCall& call : kPrivilegedCalls) numbers.push_back(call.number);
  for (const OwnerCall& call : owner_calls()) numbers.push_back(call.number);
  return numbers;
}

std::optional<DeniedAccess> examine_privileged_call(UserIds ids, const seccomp_data& call) {
  const std::span arguments(call.args);
  if (const OwnerCall* change = as_owner_call(call)) {
    const bool gives_away = names_another(arguments[change->user_argument], ids.user) ||
                            names_another(arguments[change->user_argument + 1], ids.group);
    return gives_away ? std::optional(denied_call("chown")) : std::nullopt;
  }
  const auto* const known = std::ranges::find(kPrivilegedCalls, call.nr, &PrivilegedCall::number);
  if (known == kPrivilegedCalls.end()) return std::nullopt;
  constexpr std::uint64_t kOpenToAll = CLONE_FILES | CLONE_FS | CLONE_SYSVSEM;
  if (call.nr == SYS_unshare && (arguments[0] & ~kOpenToAll) == 0) return std::nullopt;
  const auto is_another = [&](std::uint64_t id) { return names_another(id, ids.*known->own); };
  if (known->ids > 0 && std::ranges::none_of(arguments.first(known->ids), is_another))
    return std::nullopt;
  return denied_call(known->name);
}

}  // namespace ringfence
