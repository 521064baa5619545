#include "tools/input/written_paths.hpp"

#include <cerrno>
#include <utility>
#include <vector>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/fault.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

/// Makes the path absolute and resolves its symlinks, except in the last component.
std::string WrittenPaths::real_name(const std::string& path) {
  const std::size_t name = path.rfind('/', path.find_last_not_of('/')) + 1;
  if (const std::string directory = path.substr(0, name);
      std::exchange(last_directory_, directory) != directory)
    last_real_directory_ = resolved_path(directory);
  return normal_path(join_path(last_real_directory_, path.substr(name)));
}

bool WrittenPaths::is_taken(const std::string& path) const {
  for (std::string_view above = path; above != "/"; above = parent_path(above)) {
    if (paths_.contains(above)) return true;
  }
  return directories_.contains(path);
}

std::optional<Error> WrittenPaths::claim(const Job& job) {
  std::vector<std::string> own;
  for (const std::string& output : job.outputs()) own.push_back(real_name(output));
  for (const std::string& file : {job.stdout_file, job.stderr_file}) {
    if (file.empty() || is_special_file(file)) continue;
    const auto target = read_link(AT_FDCWD, file);
    own.push_back(target ? resolved_path(join_path(parent_path(real_name(file)), *target))
                         : real_name(file));
  }
  for (const std::string& path : own) {
    if (!is_taken(path)) continue;
    return Fault{
        Stage::grant, EEXIST,
        "an earlier job of this batch writes " + quote(path) +
            " too, or a path above or beneath it; give each job a name of its own, as with {#}"};
  }
  for (const std::string& path : own) {
    paths_.insert(path);
    std::string_view above = parent_path(path);
    while (above != "/" && directories_.insert(above)) above = parent_path(above);
  }
  return std::nullopt;
}

}  // namespace ringfence
