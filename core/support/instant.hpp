#pragma once

#include <chrono>

namespace ringfence {

/// Time on the monotonic clock.
using Instant = std::chrono::nanoseconds;

}  // namespace ringfence
