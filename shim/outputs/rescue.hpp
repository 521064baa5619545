// Copies files that would be deleted with a job to the rescue store, a directory in /var/tmp.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A per-user directory in /var/tmp. Its name depends on no setting, so that every supervisor uses
/// the same directory, and it survives a reboot.
class PrivateDirectory {
 public:
  PrivateDirectory() = default;
  /// Call while this process sees the host's files. The uid is added to `stem`.
  PrivateDirectory(int root, const std::string& stem);

  const std::string& path() const { return path_; }
  /// Opens the directory for reading. Fails if another user could change it.
  Fallible<Fd> open() const;
  /// Like `open`, but creates the directory if it is missing.
  Fallible<Fd> make() const;

 private:
  int root_ = -1;
  std::string path_;
};

// Below, paths are resolved from `root` and contain no symlink. `started` is the job's start as a
// file time: no file that the job writes has an earlier one.

bool is_older(const struct stat& file, std::chrono::nanoseconds started);

struct TreeSummary {
  std::uint64_t bytes = 0;
  bool has_moved_file = false;  ///< Some file is older than the job, as after `mv`.
  std::chrono::nanoseconds last_change{};
};
Fallible<TreeSummary> summarise(int root, const std::vector<std::string>& paths,
                                std::chrono::nanoseconds started);

/// Copies `paths` recursively into a new directory in `store`, and returns the paths of the copies.
Fallible<std::vector<std::string>> rescue(const PrivateDirectory& store, int root,
                                          const std::vector<std::string>& paths,
                                          std::chrono::nanoseconds started);

}  // namespace ringfence
