// Saves on disk what a job left, and what would otherwise be deleted.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A directory of this user's in /var/tmp. Its name depends on no setting, so that every supervisor
/// agrees on it, and it outlasts a restart.
class PrivateDirectory {
 public:
  PrivateDirectory() = default;
  /// Call while this process sees the host's files. The uid is added to `stem`.
  PrivateDirectory(int root, const std::string& stem);

  const std::string& path() const { return path_; }
  /// For reading. It fails if anyone else could change the directory.
  Fallible<Fd> open() const;
  /// The same, but it makes the directory if that is missing.
  Fallible<Fd> make() const;

 private:
  int root_ = -1;
  std::string path_;
};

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
