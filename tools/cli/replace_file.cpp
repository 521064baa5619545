#include "tools/cli/replace_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cassert>

#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"
#include "tools/cli/temporary_file.hpp"

namespace ringfence {
namespace {

std::string folder_of(const std::string& path) {
  return path.find('/') == std::string::npos ? "." : std::string(parent_path(path));
}

bool can_rename_onto(const std::string& path) {
  struct stat status {};
  return (lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) &&
         access(folder_of(path).c_str(), W_OK) == 0;
}

Error cannot_write(const std::string& path, int code) {
  return os_error(Stage::output, "write", path, code);
}

Fallible<> copy_over(const std::string& source, const std::string& target) {
  const Fd from = RF_TRY(open_at(AT_FDCWD, source, O_RDONLY));
  return copy_all(from.get(),
                  RF_TRY(open_at(AT_FDCWD, target, O_WRONLY | O_CREAT | O_TRUNC)).get());
}

}  // namespace

Result<Replacement> Replacement::begin(std::string path) {
  Replacement made;
  if (can_rename_onto(path)) {
    made.draft_name_ = fmt::format("{}.{}.part", path, getpid());
    auto draft = open_at(AT_FDCWD, made.draft_name_, O_WRONLY | O_CREAT | O_TRUNC);
    if (!draft) return cannot_write(path, draft.error().code);
    made.draft_ = std::move(*draft);
  } else {
    made.draft_ = RF_TRY(open_temporary_file());
  }
  made.path_ = std::move(path);
  return made;
}

Replacement::~Replacement() {
  if (draft_ && !draft_name_.empty()) unlink(draft_name_.c_str());
}

std::string Replacement::draft_path() const {
  return draft_name_.empty() ? fd_path(fd()) : draft_name_;
}

Status Replacement::commit() {
  assert(draft_);
  const Fallible<> placed =
      draft_name_.empty()
          ? copy_over(draft_path(), path_)
          : checked(rename(draft_name_.c_str(), path_.c_str()), Stage::file, "rename");
  if (!placed) return cannot_write(path_, placed.error().code);
  draft_.reset();
  return Ok{};
}

Status save_file(const std::string& path, std::string_view content) {
  Replacement replacement = RF_TRY(Replacement::begin(path));
  const Fallible<> written = write_all(replacement.fd(), content);
  return written ? replacement.commit() : cannot_write(path, written.error().code);
}

Status check_can_save(const std::string& path) {
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return os_error(Stage::output, "write", path, EISDIR);
    return checked(access(path.c_str(), W_OK), Stage::output, "write", path);
  }
  return checked(access(folder_of(path).c_str(), W_OK | X_OK), Stage::output, "write", path);
}

}  // namespace ringfence
