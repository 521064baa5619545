#include "tools/io/files_in_use.hpp"

#include <sys/stat.h>

#include "core/os/file_identity.hpp"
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
    if (const auto identity = identity_of(above))
      descriptions_.try_emplace(*identity, quote(*real) + ", which is " + role);
  }
}

void FilesInUse::add_own_output(int out, int err) {
  for (const int fd : {out, err})
    add(fd_path(fd),
        "where ringfence's own output is redirected (to redirect the job's, use --shell-line)");
}

Status FilesInUse::check(const Job& job, const std::string& directory,
                         const std::string& results) const {
  for (const std::string& input : {job.stdin_file, job.expect_file}) {
    if (!results.empty() && !input.empty() &&
        is_same_regular_file(join_path(directory, results), join_path(directory, input)))
      return bad_input("the results would replace " + quote(results) +
                       ", which is the job's input; name another file");
  }
  if (descriptions_.empty()) return Ok{};
  struct stat status {};
  for (const std::string& file : {job.stdout_file, job.stderr_file}) {
    // Leave names such as /dev/stdout to init, which refuses them with a better message.
    if (file.empty() || file.starts_with("/dev/std") || file.starts_with("/dev/fd/")) continue;
    if (stat(join_path(directory, file).c_str(), &status) != 0 || !S_ISREG(status.st_mode))
      continue;
    if (const auto found = descriptions_.find(identity_in(status)); found != descriptions_.end())
      return bad_input("the job would empty " + found->second + "; name another file");
  }
  for (const std::string& output : job.outputs()) {
    if (lstat(join_path(directory, output).c_str(), &status) != 0) continue;
    if (const auto found = descriptions_.find(identity_in(status)); found != descriptions_.end()) {
      return Fault{Stage::grant, EBUSY,
                   "the output " + quote(output) + " would remove " + found->second +
                       "; move one of the two"};
    }
  }
  return Ok{};
}

}  // namespace ringfence
