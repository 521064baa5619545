#pragma once

#include "core/support/fault.hpp"

namespace ringfence {

enum class SeccompFilter : unsigned char { namespace_jail, landlock_jail, landlock_host_network };

/// Binds this process and all that it starts. The rules are in seccomp_generator.cpp.
Fallible<> install_seccomp(SeccompFilter filter);

}  // namespace ringfence
