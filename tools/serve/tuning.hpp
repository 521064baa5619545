#pragma once

namespace ringfence {

/// Sets this process up for a long life of many clients. Call on the loop's thread, before any
/// other thread starts.
void tune_for_serving();

}  // namespace ringfence
