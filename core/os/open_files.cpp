#include "core/os/open_files.hpp"

#include <string>
#include <vector>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// A path for each file that the process has open, or mapped, for writing.
std::vector<std::string> paths_written_by(pid_t pid) {
  const std::string process = "/proc/" + std::to_string(pid);
  std::vector<std::string> paths;
  if (const auto descriptors = list_directory(AT_FDCWD, process + "/fd")) {
    for (const DirectoryEntry& each : *descriptors) {
      std::string link = join_path(process + "/fd", each.name);
      struct stat status {};
      // The link's mode shows how the file was opened.
      if (lstat(link.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0)
        paths.push_back(std::move(link));
    }
  }
  if (const auto maps = read_file(AT_FDCWD, process + "/maps")) {
    for (const std::string_view line : split(*maps, '\n')) {
      const std::size_t path = line.find('/');
      const std::string_view rights = line.substr(line.find(' ') + 1, 4);  // Such as "rw-s".
      if (path != std::string_view::npos && rights.size() == 4 && rights[1] == 'w' &&
          rights[3] == 's')
        paths.emplace_back(line.substr(path));
    }
  }
  return paths;
}

}  // namespace

FilesBeingWritten FilesBeingWritten::by(std::span<const pid_t> processes) {
  FilesBeingWritten found;
  for (const pid_t pid : processes) {
    for (const std::string& path : paths_written_by(pid)) {
      struct stat status {};
      if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
        found.files_.insert(key_of(status));
    }
  }
  return found;
}

}  // namespace ringfence
