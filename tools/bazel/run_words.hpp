#pragma once

#include "tools/bazel/sandbox_options.hpp"

namespace ringfence {

/// Translates `options` into options of `ringfence run`, without the command. With -h, it also
/// creates the mount points in the new root.
Result<Words> run_words_for(const SandboxOptions& options, const Words& users_options);

}  // namespace ringfence
