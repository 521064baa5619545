#pragma once

#include "tools/bazel/sandbox_options.hpp"
#include "tools/run/caller.hpp"

namespace ringfence {

/// The status with which Bazel's own wrapper tells of a failure of its own.
inline constexpr int kWrapperFailure = 1;

/// Does what Bazel expects when an action has ended: it writes the statistics of -S, and returns
/// the status that the original would exit with.
Result<int> finish_action(const SandboxOptions& options, const RunEnd& end);

}  // namespace ringfence
