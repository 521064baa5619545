#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include <vector>

#include <string_view>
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

}  // namespace ringfence
