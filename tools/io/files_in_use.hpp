#pragma once

#include <map>
#include <string>

#include "core/support/file_system.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// The regular files that a command itself reads or writes, such as a batch's list of jobs. No job
/// may empty one as its stream file, or remove one with an output.
class FilesInUse {
 public:
  /// `role` says what the file is, for a message.
  void add(const std::string& path, const std::string& role);
  /// Adds the files to which the command's stdout and stderr are redirected.
  void add_own_output(int out, int err);
  /// The job's relative paths start from `directory`. `results` is where its record will go.
  Status check(const Job& job, const std::string& directory, const std::string& results) const;

 private:
  /// Describes each file, under its own identity and that of each directory above it.
  std::map<FileIdentity, std::string> descriptions_;
};

}  // namespace ringfence
