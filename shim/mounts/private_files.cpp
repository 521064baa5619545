#include "shim/mounts/private_files.hpp"

#include <dirent.h>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr auto kRescanInterval = std::chrono::seconds(5);

using Entries = std::map<std::string, PrivateFiles::Entry>;

bool is_private(int folder, const std::string& name, const struct stat& status) {
  const bool is_folder = S_ISDIR(status.st_mode);
  const mode_t needed = is_folder ? S_IROTH | S_IXOTH : S_IROTH;
  if (S_ISSOCK(status.st_mode)) return true;
  if ((status.st_mode & needed) == needed) return false;
  // What the caller cannot use needs no mask.
  return faccessat(folder, name.c_str(), is_folder ? X_OK : R_OK, 0) == 0 || errno != EACCES;
}

Fallible<> scan(int parent, const std::string& path, Entries& found) {
  const auto folder = open_at(parent, std::string(last_name(path)), O_RDONLY | O_DIRECTORY);
  if (!folder)
    return folder.error().code == ENOENT || folder.error().code == EACCES ? Fallible<>(Ok{})
                                                                          : folder.error();
  for (const auto& [name, type] : RF_TRY(list_open_folder(folder->get()))) {
    if (type == DT_LNK) continue;
    struct stat status {};
    if (fstatat(folder->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT || errno == EACCES) continue;
      return os_error(Stage::mount, "inspect", name);
    }
    if (is_private(folder->get(), name, status)) {
      found[join_path(path, name)] = {identity_in(status), type == DT_DIR,
                                      to_duration(status.st_ctim)};
    } else if (type == DT_DIR && (status.st_mode & S_IXOTH) != 0) {
      RF_CHECK(scan(folder->get(), join_path(path, name), found));
    }
  }
  return Ok{};
}

}  // namespace

Fallible<bool> PrivateFiles::refresh(int root) {
  const Stamp stamp = Stamp::of_last_change(root, "etc");
  const Instant now = clock_now();
  if (stamp.matches(stamp_) && now < stale_at_) return false;
  Entries found;
  RF_CHECK(scan(root, "/etc", found));
  stamp_ = stamp;
  stale_at_ = stamp.is_fresh() ? now : now + kRescanInterval;
  std::swap(found, entries_);
  return found != entries_;
}

}  // namespace ringfence
