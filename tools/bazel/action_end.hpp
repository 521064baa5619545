#pragma once

#include "tools/bazel/sandbox_options.hpp"
#include "tools/run/caller.hpp"

namespace ringfence {

/// The status that Bazel's linux-sandbox exits with when it fails itself.
inline constexpr int kWrapperFailure = 1;

/// Does what Bazel expects when an action has ended: it writes the statistics file of -S, and
/// returns the status that Bazel's linux-sandbox would exit with.
Result<int> finish_action(const SandboxOptions& options, const RunEnd& end);

}  // namespace ringfence
