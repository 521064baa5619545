#pragma once

#include "tools/bazel/sandbox_options.hpp"

namespace ringfence {

/// The options of `run` that mean the same, without the command. With -h it makes the mount points.
Result<Words> run_words_for(const SandboxOptions& options, const Words& users_options);

}  // namespace ringfence
