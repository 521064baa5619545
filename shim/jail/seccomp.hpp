#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/types.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/job/sandbox_spec.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

using FilterProgram = std::vector<sock_filter>;

/// What the `landlock` jail lets a job make sockets for.
struct SocketUses {
  bool host_network = false;
  bool own_unix = false;  ///< Unix sockets, if Landlock can keep the job from the host's.
};

/// The supervisor's ids. A job must not change the priority or CPU affinity of any of them.
struct SupervisorIds {
  pid_t process = 0;
  pid_t thread = 0;  ///< The thread that starts launchers.
  pid_t group = 0;
};

/// Placeholders for those ids in a compiled filter. `landlock_jail_filter` fills in the real ids.
inline constexpr unsigned kProcessMark = 0x7F5AFE01;
inline constexpr unsigned kThreadMark = 0x7F5AFE02;
inline constexpr unsigned kGroupMark = 0x7F5AFE03;

/// The architecture of this program's own system calls, as a filter sees it.
std::uint32_t own_abi();

// The rules are in seccomp_generator.cpp.
FilterProgram namespace_jail_filter();
FilterProgram landlock_jail_filter(SocketUses uses, const SupervisorIds& supervisor);

/// Enforces `cpus`. A filter cannot read the CPU mask, so it refuses every sched_setaffinity.
FilterProgram cpu_lock_filter();
/// Refuses every change to the mode, owner, times or attributes of a file.
FilterProgram metadata_filter();
/// Joins two filters into one. `second` decides each call that `first` allows.
FilterProgram chain_filters(FilterProgram first, const FilterProgram& second);

/// Keeps a job from adding its own seccomp listener, which could answer calls in init's place.
FilterProgram no_listener_filter();
/// Whether a job can get a seccomp listener. A process can have only one, and a container that we
/// run in may have taken it.
bool can_have_listener();
/// The name of a native system call that one of the filters denies. Empty for any other number.
std::string_view name_of_denied_call(int number);

/// Installs a filter on this process and its future children. Safe between vfork and exec. Returns
/// what seccomp(2) returns.
long load_filter(const FilterProgram& filter, unsigned long flags = 0);

// BPF building blocks, for the few rules that libseccomp cannot compile at build time.

constexpr sock_filter load_step(std::size_t offset) {
  return {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
}

/// Loads the lower 32 bits of a system call's argument.
constexpr sock_filter load_argument(std::size_t index) {
  return load_step(offsetof(seccomp_data, args) + 8 * index +
                   (std::endian::native == std::endian::big ? 4 : 0));
}

constexpr sock_filter skip_step(std::uint32_t value, std::size_t if_equal, std::size_t otherwise) {
  return {BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint8_t>(if_equal),
          static_cast<std::uint8_t>(otherwise), value};
}

constexpr sock_filter return_step(std::uint32_t action) { return {BPF_RET | BPF_K, 0, 0, action}; }

/// Adds steps that run only for this native system call. They fall through unless they return.
inline void add_for_call(FilterProgram& filter, long call, const FilterProgram& steps) {
  filter.insert(filter.end(),
                {load_step(offsetof(seccomp_data, arch)), skip_step(own_abi(), 0, steps.size() + 2),
                 load_step(offsetof(seccomp_data, nr)),
                 skip_step(static_cast<std::uint32_t>(call), 0, steps.size())});
  filter.insert(filter.end(), steps.begin(), steps.end());
}

/// A system call that changes a file's owner.
struct OwnerCall {
  long number;
  std::size_t user_argument;  ///< The index of the uid argument. The gid comes next.
};
std::span<const OwnerCall> owner_calls();

/// Steps to put before a filter, which fail a chown to any other id with EPERM. For an unmapped id
/// the kernel would give EINVAL, but fakeroot, tar and cp expect EPERM, as outside a sandbox.
FilterProgram refuse_other_owners(UserIds own);

}  // namespace ringfence
