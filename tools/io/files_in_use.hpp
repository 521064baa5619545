#pragma once

#include <map>
#include <string>

#include "core/support/file_system.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// The regular files that a command itself reads or writes, such as a batch's list of jobs. A job
/// must not truncate one by using it as stdout or stderr, nor remove one by producing an output.
class FilesInUse {
 public:
  /// `role` says what the file is, for a message.
  void add(const std::string& path, const std::string& role);
  /// Adds the files to which the command's stdout and stderr are redirected.
  void add_own_output(int out, int err);
  /// The job's relative paths start from `directory`. `results` is where its record will go.
  Status check(const Job& job, const std::string& directory, const std::string& results) const;

 private:
  /// Each file's description, keyed by its own identity and by that of each directory above it.
  std::map<FileIdentity, std::string> descriptions_;
};

}  // namespace ringfence
