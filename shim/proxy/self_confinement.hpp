#pragma once

#include "core/support/fault.hpp"

namespace ringfence {

/// Leaves this process its descriptors, IP sockets, threads, and the reading of the system's files.
/// Call while it has one thread.
Fallible<> confine_proxy();

}  // namespace ringfence
