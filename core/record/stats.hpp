#pragma once

#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Counts a finished job, and its times.
void add_to_stats(Stats& stats, const Record& record);

}  // namespace ringfence
