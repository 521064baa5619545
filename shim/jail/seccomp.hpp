#pragma once

#include <sys/types.h>

#include "core/support/fault.hpp"

namespace ringfence {

enum class SeccompFilter : unsigned char { namespace_jail, landlock_jail, landlock_host_network };

/// Stands for the supervisor's process id in a compiled filter.
inline constexpr unsigned kSupervisorMark = 0x7F5AFE01;

/// Binds this process and all that it starts. The rules are in seccomp_generator.cpp.
Fallible<> install_seccomp(SeccompFilter filter, pid_t supervisor);

}  // namespace ringfence
