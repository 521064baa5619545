#include "shim/filesystem/system_view.hpp"

#include <dirent.h>

#include <algorithm>

#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

constexpr std::array<const char*, 11> kSystemFolders{"/usr",
                                                     "/etc",
                                                     "/bin",
                                                     "/sbin",
                                                     "/lib",
                                                     "/lib32",
                                                     "/lib64",
                                                     "/libx32",
                                                     "/nix/store",
                                                     "/gnu/store",
                                                     "/sys/devices/system/cpu"};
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
  const auto folder = open_at(parent, std::string(last_name(path)), O_PATH | O_DIRECTORY);
  if (!folder) return folder.error().code == ENOENT ? Fallible<>(Ok{}) : folder.error();
  const auto entries = list_folder(folder->get(), ".");
  if (!entries) return entries.error().code == EACCES ? Fallible<>(Ok{}) : entries.error();
  for (const auto& [name, type] : *entries) {
    if (type == DT_LNK) continue;
    struct stat status {};
    if (fstatat(folder->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT || errno == EACCES) continue;
      return os_error(Stage::mount, "inspect", name);
    }
    if (is_private(folder->get(), name, status)) {
      found[join_path(path, name)] = {
          {status.st_dev, status.st_ino}, type == DT_DIR, to_duration(status.st_ctim)};
    } else if (type == DT_DIR && (status.st_mode & S_IXOTH) != 0) {
      RF_CHECK(scan(folder->get(), join_path(path, name), found));
    }
  }
  return Ok{};
}

}  // namespace

Fallible<SystemView> SystemView::find(int root) {
  SystemView view;
  const auto is_absent = [](const Fault& error) {
    return error.code == ENOENT || error.code == EACCES || error.code == ENOTDIR;
  };
  for (const char* path : kSystemFolders) {
    auto place = find_place({root, {}}, path);
    if (!place && is_absent(place.error())) continue;
    if (!place) return os_error(Stage::mount, "find", path, place.error().code);
    view.links.merge(place->links);
    if (!view.covers(place->path)) view.trees.push_back(place->path);
  }
  std::erase_if(view.links, [&](const auto& link) { return view.covers(link.first); });
  for (const char* path : kDevices) {
    if (faccessat(root, from_root(path).c_str(), F_OK, 0) == 0) view.devices.emplace_back(path);
  }
  return view;
}

bool SystemView::covers(std::string_view path) const {
  return std::ranges::any_of(trees, [&](const std::string& tree) { return is_within(path, tree); });
}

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
