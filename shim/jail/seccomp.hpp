#pragma once

#include "ringfence/result.hpp"

namespace ringfence {

enum class SeccompFilter : unsigned char { namespace_jail, landlock_jail, landlock_host_network };

/// Binds this process and all that it starts. The rules are in seccomp_generator.cpp.
Status install_seccomp(SeccompFilter filter);

}  // namespace ringfence
