#include "shim/outputs/replacement.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// The xattr that marks a directory as a job's output. It holds the directory's inode number, so
/// that a copy does not pass for an output, and the time of publication.
constexpr const char* kProducedMark = "user.ringfence.produced";
constexpr std::string_view kHowToReplace =
    "; name another path, remove the directory, or add --replace-dirs to delete all that it holds";

/// The result's `st_mode` is 0 if there is no such file.
struct stat status_or_none(int file) {
  struct stat status {};
  if (file >= 0) fstat(file, &status);
  return status;
}

std::optional<std::chrono::nanoseconds> time_produced(int directory, const struct stat& status) {
  std::array<char, 64> value{};
  getxattr(fd_path(directory).c_str(), kProducedMark, value.data(), value.size() - 1);
  const auto parts = split(value.data(), ' ');
  if (parts.size() != 2 || parts[0] != std::to_string(status.st_ino)) return std::nullopt;
  return std::chrono::nanoseconds(to_number<std::int64_t>(parts[1]).value_or(0));
}

/// Lists the files written, created or moved in after `since`. `chmod` and `ln` update the ctime
/// too, so an mtime must also be newer: the file's (written) or its directory's (created or moved).
void add_changed(int directory, const std::string& prefix, std::chrono::nanoseconds since,
                 std::vector<std::string>& paths) {
  constexpr std::size_t kLongestPrefix = 1024;
  const bool has_new_names = to_duration(status_or_none(directory).st_mtim) > since;
  const auto entries = list_directory(directory, ".");
  if (!entries || prefix.size() > kLongestPrefix) return;
  for (const DirectoryEntry& each : *entries) {
    const auto file = open_at(directory, each.name, O_PATH | O_NOFOLLOW);
    if (!file || each.name == "__pycache__") continue;
    const struct stat status = status_or_none(file->get());
    const std::string path = prefix + '/' + each.name;
    const bool was_written = S_ISREG(status.st_mode) && to_duration(status.st_mtim) > since;
    if (to_duration(status.st_ctim) > since && (has_new_names || was_written)) {
      paths.push_back(path);
    } else if (S_ISDIR(status.st_mode)) {
      add_changed(file->get(), path, since, paths);
    }
  }
}

/// The permissions that would show the output to someone who could not read the old one.
mode_t too_open(int old, const struct stat& before, const struct stat& after) {
  if ((before.st_mode & S_IROTH) != 0) return 0;
  // With an ACL, the group bits are only the ACL's mask, and do not say that the group can read.
  const bool same_group_could_read =
      (before.st_mode & S_IRGRP) != 0 && before.st_gid == after.st_gid &&
      getxattr(fd_path(old).c_str(), "system.posix_acl_access", nullptr, 0) < 0;
  return after.st_mode & (same_group_could_read ? S_IRWXO : S_IRWXO | S_IRWXG);
}

/// Removes the `too_open` permissions from `made`. In a directory, each file is compared with the
/// old file of the same name.
Fallible<> keep_private(int old, int made, int depth = 0) {
  constexpr int kDeepest = 100;
  const struct stat before = status_or_none(old);
  const struct stat after = status_or_none(made);
  // A hard link may be one of the job's inputs, whose mode must not change.
  if (S_ISLNK(after.st_mode) || (S_ISREG(after.st_mode) && after.st_nlink > 1)) return Ok{};
  if (const mode_t extra = too_open(old, before, after); extra != 0) {
    RF_CHECK(checked(chmod(fd_path(made).c_str(), after.st_mode & ALLPERMS & ~extra),
                     Stage::produce, "keep it private"));
  }
  if (!S_ISDIR(before.st_mode) || !S_ISDIR(after.st_mode) || depth == kDeepest) return Ok{};
  const auto entries = list_directory(made, ".");
  for (const DirectoryEntry& each : entries ? *entries : std::vector<DirectoryEntry>()) {
    const auto old_file = open_at(old, each.name, O_PATH | O_NOFOLLOW);
    const auto new_file = open_at(made, each.name, O_PATH | O_NOFOLLOW);
    if (old_file && new_file) RF_CHECK(keep_private(old_file->get(), new_file->get(), depth + 1));
  }
  return Ok{};
}

}  // namespace

Fallible<> check_may_replace(int old) {
  const struct stat status = status_or_none(old);
  if (!S_ISDIR(status.st_mode) || time_produced(old, status)) return Ok{};
  if (const auto names = list_directory(old, "."); names && names->empty()) return Ok{};
  return Fault{
      Stage::grant, ENOTEMPTY,
      "it is a directory that holds files, and no job produced it" + std::string(kHowToReplace)};
}

Fallible<> check_may_replace(int old, int made) {
  if (!S_ISDIR(status_or_none(old).st_mode)) return Ok{};
  if (S_ISDIR(status_or_none(made).st_mode)) return check_may_replace(old);
  return Fault{Stage::produce, EISDIR,
               "it is a file, and would replace a directory" + std::string(kHowToReplace)};
}

std::vector<std::string> changed_since_produced(int old) {
  std::vector<std::string> paths;
  const struct stat status = status_or_none(old);
  if (const auto produced = S_ISDIR(status.st_mode) ? time_produced(old, status) : std::nullopt)
    add_changed(old, "", *produced, paths);
  return paths;
}

Fallible<> prepare_to_replace(int old, int made) {
  if (old >= 0) RF_CHECK(keep_private(old, made));
  const struct stat after = status_or_none(made);
  if (S_ISDIR(after.st_mode)) {
    // Without xattr support this fails, and the next job refuses to replace the directory.
    const std::string mark =
        std::to_string(after.st_ino) + ' ' + std::to_string(clock_now(CLOCK_REALTIME).count());
    setxattr(fd_path(made).c_str(), kProducedMark, mark.data(), mark.size(), 0);
  }
  if (old < 0) return Ok{};
  // Start writeback, as ext4 does when a rename replaces a file, so that a power cut leaves either
  // the old contents or the new.
  if (const auto file = S_ISREG(after.st_mode) ? open_at(AT_FDCWD, fd_path(made), O_RDONLY) : Fd();
      file && *file)
    sync_file_range(file->get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  return Ok{};
}

}  // namespace ringfence
