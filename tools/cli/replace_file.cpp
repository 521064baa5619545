#include "tools/cli/replace_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

Status write_to(const std::string& path, std::string_view content) {
  const Fd file = RF_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC));
  return write_all(file.get(), content);
}

std::string folder_of(const std::string& path) {
  return path.find('/') == std::string::npos ? "." : std::string(parent_path(path));
}

}  // namespace

Status save_file(const std::string& path, std::string_view content) {
  struct stat status {};
  // A device, a pipe or a link must stay what it is.
  const bool in_place = (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) ||
                        access(folder_of(path).c_str(), W_OK) != 0;
  const std::string draft = in_place ? path : fmt::format("{}.{}.part", path, getpid());
  Status saved = write_to(draft, content);
  if (saved && !in_place)
    saved = checked(rename(draft.c_str(), path.c_str()), Stage::file, "rename");
  if (saved) return saved;
  if (!in_place) unlink(draft.c_str());
  return os_error(Stage::output, "write", path, saved.error().code);
}

Status check_can_save(const std::string& path) {
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return os_error(Stage::output, "write", path, EISDIR);
    return checked(access(path.c_str(), W_OK), Stage::output, "write", path);
  }
  return checked(access(folder_of(path).c_str(), W_OK | X_OK), Stage::output, "write", path);
}

}  // namespace ringfence
