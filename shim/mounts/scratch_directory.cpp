#include "shim/mounts/scratch_directory.hpp"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/owned_directory.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// With more files than this, mounting a new tmpfs is cheaper than deleting them.
constexpr std::uint64_t kMostFilesToRemove = 32;

Fallible<> ScratchDirectory::mount(int root, std::uint64_t size) {
  const Fd mount = RF_TRY(make_mount(*entry_, {.scratch_size = size}));
  Fd directory = RF_TRY(open_at(mount.get(), ".", O_RDONLY | O_DIRECTORY));
  RF_CHECK(attach_mount(mount.get(), root, path()));
  directory_ = std::move(directory);
  return Ok{};
}

Fallible<> ScratchDirectory::unmount() {
  if (directory_) RF_CHECK(detach_mount(directory_.get()));
  *this = ScratchDirectory(*entry_);
  return Ok{};
}

ScratchDirectory::Room ScratchDirectory::room() const {
  struct statfs status {};
  fstatfs(directory_.get(), &status);
  return {status.f_bfree, status.f_ffree};
}

void ScratchDirectory::note_start(bool is_covered, const Nodes& nodes) {
  if (is_covered) as_new_.reset();
  if (is_covered || as_new_) return;
  as_new_ = {MetadataSnapshot::of(path()), DirectoryTraits::of(directory_.get()), room()};
  for (const auto& [point, node] : range_beneath(nodes, path())) {
    if (parent_path(point) != path()) continue;
    as_new_->points.insert(point);
    if (node.type == Node::Type::link)
      as_new_->links.emplace_back(point, MetadataSnapshot::of(point));
  }
}

bool ScratchDirectory::make_as_new() {
  if (!as_new_) return true;
  // Only the symlinks need checking. The other nodes are mount points, which a job cannot remove.
  const bool has_its_links = std::ranges::all_of(
      as_new_->links, [](auto& link) { return link.second.still_describes(link.first); });
  return has_its_links && (as_new_->snapshot.still_describes(path()) || empty_it());
}

bool ScratchDirectory::empty_it() {
  const auto is_point = [&](const std::string& name) {
    return as_new_->points.contains(join_path(path(), name));
  };
  const std::uint64_t free_inodes = room().second;
  if (!as_new_->traits || free_inodes == 0 ||
      free_inodes + kMostFilesToRemove < as_new_->room.second ||
      !empty_directory(directory_.get(), is_point) || room() != as_new_->room ||
      DirectoryTraits::of(directory_.get()) != as_new_->traits ||
      futimens(directory_.get(), nullptr) != 0)
    return false;
  as_new_->snapshot = MetadataSnapshot::of(path());
  return true;
}

Fallible<> make_home_links(const Links& links, const std::string& home) {
  if (links.empty()) return Ok{};
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  for (const auto& [planned, target] : links) {
    const std::string path = moved_path(planned, kPrivateHome, home);
    const auto directory = make_directories(root.get(), std::string(parent_path(path)), S_IRWXU);
    const std::string name(last_name(path));
    if (directory && symlinkat(target.c_str(), directory->get(), name.c_str()) == 0) continue;
    // EROFS is fine: a directory that leads to a mount is read-only, so no write can be lost there.
    const int code = directory ? errno : directory.error().code;
    if (code != EROFS) return os_error(Stage::scratch, "make the link", path, code);
  }
  return Ok{};
}

bool holds_only_home_links(const Links& links, const std::string& home) {
  const auto entries = list_directory(AT_FDCWD, home, O_NOATIME);
  return entries && entries->size() == links.size() &&
         std::ranges::all_of(*entries, [&](const DirectoryEntry& entry) {
           const auto wanted = links.find(join_path(kPrivateHome, entry.name));
           const auto target = read_link(AT_FDCWD, join_path(home, entry.name));
           return wanted != links.end() && target && *target == wanted->second;
         });
}

}  // namespace ringfence
