#include "tools/layer/file_list.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/whiteouts.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Result<std::string> path_on(const Line& line) {
  if (line.too_long || line.text.find('\0') != std::string_view::npos)
    return bad_input("this is not a path; if the paths are separated by NULs, add -0");
  if (line.text.starts_with('/') || std::ranges::count(split(line.text, '/'), "..") > 0) {
    return bad_input(quote(line.text) +
                     " is absolute or has a ..; cd to where the layer's paths start, and list "
                     "them from there");
  }
  return tidy_path(line.text);
}

Status inspect(const std::string& path, ListedFile& file) {
  const std::string source = from_root(path);
  // A symlink is copied as a symlink, unless the list goes on through it.
  if (fstatat(AT_FDCWD, source.c_str(), &file.status,
              file.children > 0 ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
    Fault error = os_error(Stage::input, "find", source);
    error.message += source.find('\n') != std::string::npos
                         ? "; drop -0 if each path has a line"
                         : "; list only files that exist, one on each line";
    return error;
  }
  const mode_t mode = file.status.st_mode;
  if (!S_ISDIR(mode) && file.children > 0)
    return bad_input(quote(source) + " is not a directory, but the list has a path beneath it");
  if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode) && !is_whiteout(file.status))
    return bad_input(quote(source) + " is a special file; leave it out, and grant it to the job");
  file.is_opaque = S_ISDIR(mode) && is_opaque_directory(source);
  if (S_ISDIR(mode) && file.children == 0 && !RF_TRY(list_directory(AT_FDCWD, source)).empty()) {
    return bad_input("the list has the directory " + quote(source) +
                     " but none of its files; list them, as 'find DIR ! -type d' does, or leave "
                     "it out");
  }
  return Ok{};
}

}  // namespace

Result<FileList> read_file_list(LineReader& lines) {
  FileList files{{"/", {}}};
  bool is_empty = true;
  while (const auto line = RF_TRY(lines.next())) {
    if (line->text.empty()) continue;
    auto path = path_on(*line);
    if (!path) return within("line " + std::to_string(line->number), path.error());
    is_empty = false;
    for (bool is_new = files.try_emplace(*path).second; is_new;) {
      *path = std::string(parent_path(*path));
      const auto [parent, is_added] = files.try_emplace(*path);
      ++parent->second.children;
      is_new = is_added;
    }
  }
  // An empty list is what a failed command leaves in a pipe.
  if (is_empty)
    return bad_input("the list has no paths; check what made it, or use mkdir for an empty layer");
  for (auto& [path, file] : files) RF_CHECK(inspect(path, file));
  return files;
}

}  // namespace ringfence
