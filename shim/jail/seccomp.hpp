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
  bool own_unix = false;  ///< Landlock keeps it from all others.
};

/// Whose priority and CPUs a job must leave alone.
struct SupervisorIds {
  pid_t process = 0;
  pid_t thread = 0;  ///< The one that starts launchers.
  pid_t group = 0;
};

/// What stands for each of those in a compiled filter.
inline constexpr unsigned kProcessMark = 0x7F5AFE01;
inline constexpr unsigned kThreadMark = 0x7F5AFE02;
inline constexpr unsigned kGroupMark = 0x7F5AFE03;

/// The architecture of this program's own system calls, as a filter sees it.
std::uint32_t own_abi();

// The rules are in seccomp_generator.cpp.
FilterProgram namespace_jail_filter();
FilterProgram landlock_jail_filter(SocketUses uses, const SupervisorIds& supervisor);

/// For `cpus`. A filter cannot see the mask, so it refuses every change.
FilterProgram cpu_lock_filter();
/// Refuses every change to the mode, owner, times or attributes of a file.
FilterProgram metadata_filter();
/// What `first` allows is put to `second`.
FilterProgram chain_filters(FilterProgram first, const FilterProgram& second);

/// Keeps a job from listening to its own calls, and so from answering in init's place.
FilterProgram no_listener_filter();
/// Whether a job could be given a filter with a listener. A container may have taken the only one.
bool can_have_listener();
/// For a call of our own ABI that some filter denies. Otherwise empty.
std::string_view name_of_denied_call(int number);

/// Binds this process and all that it starts. Safe between vfork and exec; returns as the call
/// does.
long load_filter(const FilterProgram& filter, unsigned long flags = 0);

// For the few rules that libseccomp cannot compile ahead.

constexpr sock_filter load_step(std::size_t offset) {
  return {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
}

/// Its lower half.
constexpr sock_filter load_argument(std::size_t index) {
  return load_step(offsetof(seccomp_data, args) + 8 * index +
                   (std::endian::native == std::endian::big ? 4 : 0));
}

constexpr sock_filter skip_step(std::uint32_t value, std::size_t if_equal, std::size_t otherwise) {
  return {BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint8_t>(if_equal),
          static_cast<std::uint8_t>(otherwise), value};
}

constexpr sock_filter return_step(std::uint32_t action) { return {BPF_RET | BPF_K, 0, 0, action}; }

/// Adds steps that run only for this call of our own ABI. Unless they return, what follows does.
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
  std::size_t user_argument;  ///< The group follows it.
};
std::span<const OwnerCall> owner_calls();

/// Steps to put before a filter. The kernel answers a change to an unmapped owner with EINVAL,
/// where fakeroot, tar and cp expect the EPERM that they get outside.
FilterProgram refuse_other_owners(UserIds own);

}  // namespace ringfence
