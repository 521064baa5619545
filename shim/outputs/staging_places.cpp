#include "shim/outputs/staging_places.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr const char* kNoteName = "beside";

/// The mount id and device numbers of a directory. Empty if new files would inherit something from
/// the directory: a group, ACL, label, encryption or project id.
std::optional<std::array<std::uint64_t, 3>> plain_volume_of(int root, const std::string& path) {
  const auto handle = open_without_links(root, path, O_DIRECTORY);
  const auto directory = handle ? open_at(handle->get(), ".", O_RDONLY) : handle.error();
  struct statx status {};
  if (!directory ||
      statx(directory->get(), "", AT_EMPTY_PATH, STATX_MODE | STATX_MNT_ID, &status) != 0)
    return std::nullopt;
  fsxattr project{};
  ioctl(directory->get(), FS_IOC_FSGETXATTR, &project);
  const bool passes_on = (status.stx_mode & S_ISGID) != 0 ||
                         flistxattr(directory->get(), nullptr, 0) > 0 ||
                         (status.stx_attributes & ~std::uint64_t{STATX_ATTR_MOUNT_ROOT}) != 0 ||
                         project.fsx_projid != 0;
  if (passes_on) return std::nullopt;
  return std::array<std::uint64_t, 3>{status.stx_mnt_id, status.stx_dev_major,
                                      status.stx_dev_minor};
}

}  // namespace

void StagingPlaces::try_usual(const std::string& directory, const View& view,
                              const std::function<bool(const std::string&)>& use) const {
  const auto volume = plain_volume_of(root_, directory);
  for (const std::string& place : usual_) {
    const ViewEntry* cover = view.covering(place);
    if (!volume || is_within(place, directory) || (cover != nullptr && !cover->is_withheld()) ||
        plain_volume_of(root_, place) != volume)
      continue;
    if (use(place)) return;
  }
}

Fallible<StagingDirectories> StagingPlaces::take_beside(const std::string& directory) {
  // Sweep here too, since a reboot that empties the usual directories loses the notes.
  if (std::exchange(last_swept_, directory) != directory) sweep_at(directory, false);
  for (const std::string& place : usual_) {
    auto note = StagingDirectory::take(root_, place);
    if (note && symlinkat(directory.c_str(), note->fd(), kNoteName) == 0) {
      StagingDirectory beside = RF_TRY(StagingDirectory::take(root_, directory));
      return StagingDirectories{std::move(*note), std::move(beside)};
    }
  }
  return StagingDirectories{{}, RF_TRY(StagingDirectory::take(root_, directory))};
}

void StagingPlaces::sweep() const {
  for (const std::string& place : usual_) sweep_at(place, true);
}

void StagingPlaces::sweep_for(const View& view) const {
  for (const std::string& place : usual_) {
    const auto holds_it = [&](const std::string& path) {
      return !path.empty() && is_within(place, path);
    };
    const auto shows_it = [&](const auto& each) {
      const ViewEntry& entry = each.second;
      return entry.source.is_directory() && entry.access != Access::none &&
             holds_it(entry.source.path);
    };
    if (place != private_place() &&
        (view.any_layer(holds_it) || std::ranges::any_of(view.entries, shows_it)))
      sweep_at(place, true);
  }
}

void StagingPlaces::sweep_at(const std::string& place, bool follow_notes) const {
  StagingDirectory::sweep(root_, place, StagingDirectory::shared_name(),
                          [&](int parent, const std::string& name) {
                            const auto noted = read_link(parent, join_path(name, kNoteName));
                            if (noted && follow_notes) sweep_at(*noted, false);
                            remove_tree(parent, name);
                          });
}

}  // namespace ringfence
