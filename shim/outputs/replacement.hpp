// Decides what an output may replace, and keeps the new output as private as the old one.
#pragma once

#include <string>
#include <vector>

#include "core/support/fault.hpp"

namespace ringfence {

// `old` and `made` are `O_PATH` descriptors of the old and the new output; `old` is -1 if there is
// none. A fault's message gives only the reason; the caller adds the output's path.

/// Refuses a directory that holds anything, unless a job produced it.
Fallible<> check_may_replace(int old);
/// The check for after the job. It also refuses to replace a directory with a file.
Fallible<> check_may_replace(int old, int made);
/// The files that were added or changed in the directory `old` since a job produced it. Each path
/// is relative to `old`, but starts with a slash.
std::vector<std::string> changed_since_produced(int old);
/// Restricts the new output's mode, marks a directory as produced, and starts a file's writeback.
Fallible<> prepare_to_replace(int old, int made);

}  // namespace ringfence
