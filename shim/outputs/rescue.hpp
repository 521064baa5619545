// Saves on disk what a job left, and what would otherwise be deleted.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "shim/outputs/private_directory.hpp"

namespace ringfence {

// Paths start from `root`, and hold no symlink. `started` is the time of day at which the job
// started.

bool is_older(const struct stat& file, std::chrono::nanoseconds started);

struct TreeSummary {
  std::uint64_t bytes = 0;
  bool has_moved_file = false;  ///< One that is older than the job, as `mv` leaves it.
  std::chrono::nanoseconds last_change{};
};
Fallible<TreeSummary> summarise(int root, const std::vector<std::string>& paths,
                                std::chrono::nanoseconds started);

/// Copies these files and directories into a new directory in `store`, and returns where they now
/// are.
Fallible<std::vector<std::string>> rescue(const PrivateDirectory& store, int root,
                                          const std::vector<std::string>& paths,
                                          std::chrono::nanoseconds started);

}  // namespace ringfence
