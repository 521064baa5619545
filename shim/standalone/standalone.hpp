#pragma once

namespace ringfence {

/// Runs one job from a config on stdin, in the wire format of docs/shim.md.
int run_standalone();

}  // namespace ringfence
