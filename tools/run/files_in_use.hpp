#pragma once

#include <map>
#include <string>
#include <utility>

#include "ringfence/job.hpp"

namespace ringfence {

/// Regular files of the command's own, which no job's output may replace or take with it.
class FilesInUse {
 public:
  /// `role` says what it is, for a message.
  void add(const std::string& path, const std::string& role);
  /// Those to which stdout and stderr are redirected.
  void add_own_output(int out, int err);
  /// The job's relative paths start from `directory`.
  Status check_outputs(const Job& job, const std::string& directory) const;

 private:
  /// By the device and inode of each file, and of each directory above it.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> descriptions_;
};

}  // namespace ringfence
