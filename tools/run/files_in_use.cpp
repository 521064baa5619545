#include "tools/run/files_in_use.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

void FilesInUse::add(const std::string& path, const std::string& role) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const auto real = real_path(path);
  if (!real) return;
  for (std::string above = *real; above != "/"; above = std::string(parent_path(above))) {
    if (stat(above.c_str(), &status) == 0)
      descriptions_.try_emplace({status.st_dev, status.st_ino},
                                quote(*real) + ", which is " + role);
  }
}

void FilesInUse::add_own_output(int out, int err) {
  for (const int fd : {out, err}) add(fd_path(fd), "where ringfence's own output is redirected");
}

Status FilesInUse::check_outputs(const Job& job, const std::string& directory) const {
  if (descriptions_.empty()) return Ok{};
  for (const std::string& output : job.produce) {
    struct stat status {};
    if (lstat(join_path(directory, output).c_str(), &status) != 0) continue;
    if (const auto found = descriptions_.find({status.st_dev, status.st_ino});
        found != descriptions_.end()) {
      return Fault{Stage::grant, EBUSY,
                   "the output " + quote(output) + " would remove " + found->second +
                       "; move one of the two"};
    }
  }
  return Ok{};
}

}  // namespace ringfence
