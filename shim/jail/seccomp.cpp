#include "shim/jail/seccomp.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <vector>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

#include "seccomp_filters.inc"

std::span<const sock_filter> landlock_steps(SocketUses uses) {
  if (uses.host_network && uses.own_unix) return kLandlockHostNetworkUnixFilter;
  if (uses.host_network) return kLandlockHostNetworkFilter;
  if (uses.own_unix) return kLandlockUnixFilter;
  return kLandlockFilter;
}

}  // namespace

std::uint32_t own_abi() { return kCompiledAbi; }

FilterProgram namespace_jail_filter() {
  return {std::begin(kNamespaceFilter), std::end(kNamespaceFilter)};
}

FilterProgram landlock_jail_filter(SocketUses uses, const SupervisorIds& supervisor) {
  FilterProgram steps(landlock_steps(uses).begin(), landlock_steps(uses).end());
  for (sock_filter& step : steps) {
    const pid_t id = step.k == kProcessMark  ? supervisor.process
                     : step.k == kThreadMark ? supervisor.thread
                     : step.k == kGroupMark  ? supervisor.group
                                             : 0;
    if (id > 0) step.k = static_cast<unsigned>(id);
  }
  return steps;
}

FilterProgram no_listener_filter() {
  return {std::begin(kNoListenerFilter), std::end(kNoListenerFilter)};
}

FilterProgram cpu_lock_filter() { return {std::begin(kCpuLockFilter), std::end(kCpuLockFilter)}; }

FilterProgram metadata_filter() {
  // libseccomp may not know fchmodat2, setxattrat, removexattrat and file_setattr, so deny them by
  // number, which is the same on every ABI. On ENOSYS, programs fall back to the older calls.
  constexpr std::uint32_t kWithoutX32Bit = ~0x40000000U;
  FilterProgram filter{load_step(offsetof(seccomp_data, nr)),
                       {BPF_ALU | BPF_AND | BPF_K, 0, 0, kWithoutX32Bit}};
  constexpr std::array<std::uint32_t, 4> kNewer{452, 463, 466, 469};
  filter.push_back({BPF_JMP | BPF_JGE | BPF_K, 0, 2 * kNewer.size(), kNewer[0]});
  for (const std::uint32_t call : kNewer)
    filter.insert(filter.end(), {skip_step(call, 0, 1), return_step(SECCOMP_RET_ERRNO | ENOSYS)});
  filter.insert(filter.end(), std::begin(kMetadataFilter), std::end(kMetadataFilter));
  return filter;
}

bool can_have_listener() {
  const FilterProgram allows_all{return_step(SECCOMP_RET_ALLOW)};
  const pid_t child = clone_process(0);
  if (child == 0) _exit(load_filter(allows_all, SECCOMP_FILTER_FLAG_NEW_LISTENER) < 0 ? 1 : 0);
  int status = 0;
  // If the probe itself failed, assume yes. Each job then finds out when it starts.
  return child < 0 || waitpid(child, &status, __WALL) != child || status == 0;
}

FilterProgram chain_filters(FilterProgram first, const FilterProgram& second) {
  for (std::size_t at = 0; at < first.size(); ++at) {
    if (first[at].code == (BPF_RET | BPF_K) && first[at].k == SECCOMP_RET_ALLOW)
      first[at] = {BPF_JMP | BPF_JA, 0, 0, static_cast<std::uint32_t>(first.size() - at - 1)};
  }
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string_view name_of_denied_call(int number) {
  for (const auto& [call, name] : kDeniedCalls) {
    if (call == number) return name;
  }
  return {};
}

long load_filter(const FilterProgram& filter, unsigned long flags) {
  const sock_fprog program{static_cast<unsigned short>(filter.size()),
                           const_cast<sock_filter*>(filter.data())};
  // Without SPEC_ALLOW, older kernels turn on speculation mitigations that slow the job down.
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                 &program);
}

std::span<const OwnerCall> owner_calls() {
  static constexpr auto kCalls = std::to_array<OwnerCall>({
#ifdef SYS_chown
      {SYS_chown, 1},
      {SYS_lchown, 1},
#endif
      {SYS_fchown, 1},
      {SYS_fchownat, 2},
  });
  return kCalls;
}

FilterProgram refuse_other_owners(UserIds own) {
  constexpr std::uint32_t kUnchanged = ~0U;
  const sock_filter refuse = return_step(SECCOMP_RET_ERRNO | EPERM);
  FilterProgram filter;
  for (const auto& [call, user] : owner_calls()) {
    add_for_call(
        filter, call,
        {load_argument(user), skip_step(kUnchanged, 2, 0), skip_step(own.user, 1, 0), refuse,
         load_argument(user + 1), skip_step(kUnchanged, 2, 0), skip_step(own.group, 1, 0), refuse});
  }
  return filter;
}

}  // namespace ringfence
