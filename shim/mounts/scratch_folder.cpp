#include "shim/mounts/scratch_folder.hpp"

#include <sys/vfs.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/owned_folder.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {

/// Beyond this many files, a new tmpfs is the cheaper.
constexpr std::uint64_t kMostFilesToRemove = 32;

Fallible<> ScratchFolder::mount(int root, std::uint64_t size) {
  const Fd mount = RF_TRY(make_mount(*entry_, {.scratch_size = size}));
  Fd folder = RF_TRY(open_at(mount.get(), ".", O_RDONLY | O_DIRECTORY));
  RF_CHECK(attach_mount(mount.get(), root, path()));
  folder_ = std::move(folder);
  return Ok{};
}

Fallible<> ScratchFolder::unmount() {
  if (folder_) RF_CHECK(detach_mount(folder_.get()));
  *this = ScratchFolder(*entry_);
  return Ok{};
}

Fallible<> ScratchFolder::set_points(Nodes wanted) {
  if (wanted == points_) return Ok{};
  as_new_.reset();
  return change_nodes(folder_.get(), path(), points_, std::move(wanted));
}

ScratchFolder::Room ScratchFolder::room() const {
  struct statfs status {};
  fstatfs(folder_.get(), &status);
  return {status.f_bfree, status.f_ffree};
}

void ScratchFolder::note_start(bool is_covered) {
  if (is_covered) as_new_.reset();
  if (is_covered || as_new_) return;
  as_new_ = {Stamp::of(path()), FolderTraits::of(folder_.get()), room()};
  for (const auto& [point, node] : points_) {
    if (node.type == Node::Type::link) as_new_->links.emplace_back(point, Stamp::of(point));
  }
}

bool ScratchFolder::make_as_new() {
  if (!as_new_) return true;
  // Its other points are mounts, which a job cannot remove.
  const bool has_its_links = std::ranges::all_of(
      as_new_->links, [](auto& link) { return link.second.still_describes(link.first); });
  return has_its_links && (as_new_->stamp.still_describes(path()) || empty_it());
}

bool ScratchFolder::empty_it() {
  const auto is_point = [&](const std::string& name) {
    return points_.contains(join_path(path(), name));
  };
  const std::uint64_t free_inodes = room().second;
  if (!as_new_->traits || free_inodes == 0 ||
      free_inodes + kMostFilesToRemove < as_new_->room.second ||
      !empty_folder(folder_.get(), is_point) || room() != as_new_->room ||
      FolderTraits::of(folder_.get()) != as_new_->traits || futimens(folder_.get(), nullptr) != 0)
    return false;
  as_new_->stamp = Stamp::of(path());
  return true;
}

}  // namespace ringfence
