#pragma once

#include "core/support/fault.hpp"

namespace ringfence {

/// Restricts this process to its open descriptors, IP sockets, threads, and reading system files.
/// Call it before any thread is started.
Fallible<> confine_proxy();

}  // namespace ringfence
