#include "shim/jail/mask_watch.hpp"

#include <sys/stat.h>

#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Fallible<MaskWatch> MaskWatch::begin(const View& view, int host_root, int masks) {
  constexpr std::size_t kMostDirectories = 256;
  MaskWatch watch;
  watch.masks_ = masks;
  PathSet directories;
  for (const auto& [path, entry] : view.entries) {
    if (entry.kind != EntryKind::hidden) continue;
    watch.paths_.push_back(path);
    if (directories.size() < kMostDirectories) directories.emplace(parent_path(entry.source.path));
  }
  for (const std::string& path : directories) {
    auto directory = open_at(host_root, from_root(path), O_RDONLY | O_DIRECTORY);
    if (!directory && !is_out_of_reach(directory.error().code)) return directory.error();
    if (directory && fcntl(directory->get(), F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0)
      watch.directories_.push_back(std::move(*directory));
  }
  return watch;
}

Fallible<bool> MaskWatch::mask_again() const {
  bool has_mounted = false;
  if (paths_.empty()) return has_mounted;
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  for (const std::string& path : paths_) {
    const auto point = open_without_links(root.get(), path, O_NOFOLLOW);
    struct stat status {};
    if (!point || fstat(point->get(), &status) != 0 || is_mount_root(point->get())) continue;
    const ViewEntry mask{EntryKind::hidden,
                         {.type = S_ISDIR(status.st_mode) ? FileType::directory : FileType::file}};
    const auto attached =
        attach_mount_at(RF_TRY(make_mount(mask, {.masks = masks_})).get(), point->get(), path);
    // ENOENT means that the file was replaced again, so another SIGIO is on its way.
    if (!attached && attached.error().code != ENOENT) return attached.error();
    has_mounted = true;
  }
  return has_mounted;
}

}  // namespace ringfence
