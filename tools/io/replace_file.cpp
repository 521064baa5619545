#include "tools/io/replace_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cassert>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

std::string directory_of(const std::string& path) {
  return path.find('/') == std::string::npos ? "." : std::string(parent_path(path));
}

/// The file that the draft should be renamed onto. Empty if `path` must be written directly.
std::string renaming_target(const std::string& path) {
  struct stat status {};
  std::string target = path;
  if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const auto real = real_path(path);
    const bool names_a_descriptor = path.starts_with("/dev/") || path.starts_with("/proc/");
    if (!real || names_a_descriptor || stat(real->c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode))
      return {};
    target = *real;
  }
  return access(directory_of(target).c_str(), W_OK) == 0 ? target : std::string();
}

Error cannot_write(const std::string& path, int code) {
  return os_error(Stage::output, "write", path, code);
}

}  // namespace

Result<Replacement> Replacement::begin(const std::string& path, Writers writers) {
  Replacement made;
  made.draft_path_ = path;
  made.draft_ = callers_output_at(path);
  if (made.draft_) return made;
  made.target_ = renaming_target(path);
  if (!made.target_.empty()) {
    made.draft_path_ =
        made.target_ + (writers == Writers::one ? ".part" : fmt::format(".{}.part", getpid()));
  }
  auto draft = open_at(AT_FDCWD, made.draft_path_, O_WRONLY | O_CREAT | O_TRUNC);
  if (!draft) return cannot_write(path, draft.error().code);
  made.draft_ = std::move(*draft);
  return made;
}

Replacement::~Replacement() {
  if (draft_ && !target_.empty()) unlink(draft_path_.c_str());
}

Status Replacement::commit() {
  assert(draft_);
  if (!target_.empty() && rename(draft_path_.c_str(), target_.c_str()) != 0)
    return cannot_write(target_, errno);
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
  return checked(access(directory_of(path).c_str(), W_OK | X_OK), Stage::output, "write", path);
}

}  // namespace ringfence
