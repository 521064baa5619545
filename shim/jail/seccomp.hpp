#pragma once

#include <sys/types.h>

#include "core/support/fault.hpp"

namespace ringfence {

enum class SeccompFilter : unsigned char { namespace_jail, landlock_jail, landlock_host_network };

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

/// Binds this process and all that it starts. The rules are in seccomp_generator.cpp.
Fallible<> install_seccomp(SeccompFilter filter, const SupervisorIds& supervisor);

}  // namespace ringfence
