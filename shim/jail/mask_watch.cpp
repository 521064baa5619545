#include "shim/jail/mask_watch.hpp"

#include <sys/stat.h>

#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Fallible<MaskWatch> MaskWatch::begin(const View& view, bool watches_protected, int host_root,
                                     int masks) {
  constexpr std::size_t kMostDirectories = 256;
  MaskWatch watch;
  watch.host_root_ = host_root;
  watch.masks_ = masks;
  const auto add = [&](std::string_view directory) {
    if (watch.directories_.size() < kMostDirectories) watch.directories_.emplace(directory);
  };
  for (const auto& [path, entry] : view.entries) {
    if (watches_protected ? !entry.is_withheld() : entry.kind != EntryKind::hidden) continue;
    watch.paths_.push_back(path);
    add(parent_path(entry.source.path));
  }
  // A mask also stays behind when a directory above it is replaced, as a whole layer is.
  for (std::string_view path : watch.paths_) {
    for (path = parent_path(path); path != "/";) {
      path = parent_path(path);
      const ViewEntry* cover = view.covering(path);
      if (cover == nullptr || !cover->shows_host()) break;
      add(cover->host_path_of(path));
    }
  }
  RF_CHECK(watch.watch_directories());
  return watch;
}

Fallible<> MaskWatch::watch_directories() {
  watched_.clear();
  for (const std::string& path : directories_) {
    auto directory = open_at(host_root_, from_root(path), O_RDONLY | O_DIRECTORY);
    if (!directory && !is_out_of_reach(directory.error().code)) return directory.error();
    if (directory && fcntl(directory->get(), F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0)
      watched_.push_back(std::move(*directory));
  }
  return Ok{};
}

Fallible<bool> MaskWatch::mask_again() {
  if (!RF_TRY(restore_masks())) return false;
  // The directories may be new too, and a change made before they are watched sends no signal.
  RF_CHECK(watch_directories());
  RF_CHECK(restore_masks());
  return true;
}

Fallible<bool> MaskWatch::restore_masks() const {
  bool has_mounted = false;
  if (paths_.empty()) return has_mounted;
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  for (const std::string& path : paths_) {
    const auto point = open_without_links(root.get(), path, O_NOFOLLOW);
    struct stat status {};
    if (!point || fstat(point->get(), &status) != 0 || is_mount_root(point->get())) continue;
    const Fd mask = RF_TRY(new_mask(masks_, S_ISDIR(status.st_mode)));
    const auto attached = attach_mount_at(mask.get(), point->get(), path);
    // ENOENT means that the file was replaced again, so another SIGIO is on its way.
    if (!attached && attached.error().code != ENOENT) return attached.error();
    has_mounted = true;
  }
  return has_mounted;
}

}  // namespace ringfence
