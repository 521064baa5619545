// Finds what a job left in its scratch space, which vanishes with the job.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "shim/explain/job_context.hpp"

namespace ringfence {

/// Expands the home directory or $TMPDIR at the start of a word, as the job's shell would.
std::string with_home_expanded(const JobContext& context, const std::string& word);
/// The scratch directory that holds `path`, such as /tmp. Empty if there is none.
std::string scratch_directory_of(const JobContext& context, std::string_view path);

/// Whether the job left something at `path` that is not empty, and that `collect` does not save.
bool vanishes(const JobContext& context, const std::string& path);
/// The entries of a directory that `vanishes` holds for, except dot files (settings and caches).
std::vector<std::string> all_to_vanish(const JobContext& context, const std::string& directory);

/// The paths that are about to vanish and may be a user's only copy: those that the command names
/// in scratch space, and the visible names in the private home unless the job started there.
std::vector<std::string> paths_to_rescue(const JobContext& context,
                                         std::chrono::nanoseconds started);

}  // namespace ringfence
