// Finds what a job left in its scratch space, which vanishes with the job.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "shim/explain/job_context.hpp"

namespace ringfence {

/// A word as the job's shell would take it, if it starts with the home directory or $TMPDIR.
std::string with_home_expanded(const JobContext& context, const std::string& word);
/// The scratch directory that holds `path`, such as /tmp. Empty if there is none.
std::string scratch_directory_of(const JobContext& context, std::string_view path);

/// Whether the job left something at `path` that is not empty, and that `collect` does not save.
bool vanishes(const JobContext& context, const std::string& path);
/// All such paths in a directory, but for names with a dot, which are settings and caches.
std::vector<std::string> all_to_vanish(const JobContext& context, const std::string& directory);

/// What is about to vanish and may be a user's only copy. That is the visible names in a private
/// home in which the job did not start, and whatever its command names in scratch space.
std::vector<std::string> paths_to_rescue(const JobContext& context,
                                         std::chrono::nanoseconds started);

}  // namespace ringfence
