#pragma once

namespace ringfence {

/// Makes sandboxes for the supervisor on descriptor 3 until it leaves, and cleans up after them.
int run_launcher();

}  // namespace ringfence
