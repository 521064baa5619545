#include "tools/layer/file_list.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Result<std::string> path_on(const Line& line) {
  if (line.too_long || line.text.find('\0') != std::string_view::npos)
    return bad_input("this is no path; if the paths are separated by NULs, add -0");
  if (line.text.starts_with('/') || std::ranges::count(split(line.text, '/'), "..") > 0) {
    return bad_input(quote(line.text) +
                     " does not lie beneath this directory; cd to where the layer's paths start, "
                     "and list them from there");
  }
  return tidy_path(line.text);
}

Status inspect(const std::string& path, ListedFile& file, bool is_named) {
  const std::string source = from_root(path);
  // A symlink is copied as a symlink, unless the list goes on through it.
  if (fstatat(AT_FDCWD, source.c_str(), &file.status,
              file.children > 0 ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
    Fault error = os_error(Stage::input, "find", source);
    error.message += "; list only files that exist, one on each line, or use -0";
    return error;
  }
  const mode_t mode = file.status.st_mode;
  if (!S_ISDIR(mode) && file.children > 0)
    return bad_input(quote(source) + " is no directory, but the list has a path beneath it");
  if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode))
    return bad_input(quote(source) + " is a special file; leave it out, and grant it to the job");
  if (S_ISDIR(mode) && is_named && file.children == 0 &&
      !RF_TRY(list_directory(AT_FDCWD, source)).empty()) {
    return bad_input("the list has the directory " + quote(source) +
                     " but nothing in it; list its files, as 'find DIR ! -type d' does, or leave "
                     "it out");
  }
  return Ok{};
}

}  // namespace

Result<FileList> read_file_list(LineReader& lines) {
  FileList files{{"/", {}}};
  bool has_any = false;
  while (const auto line = RF_TRY(lines.next())) {
    if (line->text.empty()) continue;
    auto path = path_on(*line);
    if (!path) return within("line " + std::to_string(line->number), path.error());
    has_any = true;
    for (bool is_new = files.try_emplace(*path).second; is_new;) {
      *path = std::string(parent_path(*path));
      const auto [parent, is_added] = files.try_emplace(*path);
      ++parent->second.children;
      is_new = is_added;
    }
  }
  for (auto& [path, file] : files) RF_CHECK(inspect(path, file, has_any));
  return files;
}

}  // namespace ringfence
