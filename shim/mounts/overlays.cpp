#include "shim/mounts/overlays.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/job/launch.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Returns false if the file cannot be read, or turns out not to be a regular file.
Fallible<bool> copy_file(int from_directory, const std::string& name, int to_directory) {
  const auto source = open_at(from_directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (!source || fstat(source->get(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const Fd copy = RF_TRY(open_at(to_directory, name, O_WRONLY));
  const auto copied =
      copy_range(source->get(), 0, static_cast<std::uint64_t>(status.st_size), copy.get());
  if (!copied && copied.error().code == ENOSPC) {
    return Fault{Stage::grant, ENOSPC,
                 "the files beside a mount in it must be copied, and are over the limit of 1 GiB; "
                 "overlay a directory without mounts"};
  }
  copy_metadata(source->get(), copy.get());
  return static_cast<bool>(copied);
}

/// Returns a detached overlay. Each layer must be on a mount that is attached in this namespace.
Fallible<Fd> new_overlay(int lower, int upper, int work) {
  // Without `volatile`, the unmount would wait for the disk. Without `xino`, files would seem to be
  // on another device than their directory, and `du -x` would skip them.
  return new_mount("overlay", {{"lowerdir", fd_path(lower)},
                               {"upperdir", fd_path(upper)},
                               {"workdir", fd_path(work)},
                               {"userxattr", {}},
                               {"xino", "on"},
                               {"volatile", {}}});
}

class OverlayMaker {
 public:
  OverlayMaker(HiddenMounts& hidden, int root, Fd changes)
      : hidden_(hidden), root_(root), changes_(std::move(changes)) {}

  Fallible<> cover(int lower, const std::string& path) {
    return has_mounts_inside(lower) ? cover_piece_by_piece(lower, path) : layer(lower, lower, path);
  }

 private:
  Fallible<Fd> new_directory(int parent) {
    const std::string name = std::to_string(++directories_);
    RF_CHECK(make_node(parent, name, {}));
    return open_at(parent, name, O_PATH);
  }

  Fallible<> layer(int lower, int model, const std::string& path) {
    const bool is_top = !std::exchange(has_top_, true);
    const Fd upper = RF_TRY(new_directory(changes_.get()));
    const Fd work = RF_TRY(new_directory(changes_.get()));
    // The top directory keeps init's owner and mode, so the job can write it whoever owns `lower`.
    if (!is_top) copy_metadata(model, upper.get());
    return attach_mount(RF_TRY(new_overlay(lower, upper.get(), work.get())).get(), root_, path);
  }

  /// A directory that contains mounts cannot be a lower layer. So a copy of its files is the layer,
  /// and each subdirectory gets an overlay of its own.
  Fallible<> cover_piece_by_piece(int lower, const std::string& path) {
    if (!copies_) copies_ = RF_TRY(hidden_.attach(RF_TRY(new_scratch(kDefaultScratchSize, "700"))));
    const Fd copy = RF_TRY(new_directory(copies_.get()));
    std::vector<DirectoryEntry> to_mount;
    for (DirectoryEntry& each : RF_TRY(list_directory(lower, "."))) {
      if (each.type == DT_LNK) {
        RF_CHECK(make_node(copy.get(), each.name,
                           {Node::Type::link, RF_TRY(read_link(lower, each.name))}));
        continue;
      }
      RF_CHECK(make_node(copy.get(), each.name,
                         {each.type == DT_DIR ? Node::Type::directory : Node::Type::file}));
      if (each.type != DT_REG || !RF_TRY(copy_file(lower, each.name, copy.get())))
        to_mount.push_back(std::move(each));
    }
    RF_CHECK(layer(copy.get(), lower, path));
    for (const DirectoryEntry& each : to_mount)
      RF_CHECK(cover_piece(lower, each, join_path(path, each.name)));
    return Ok{};
  }

  /// What cannot be overlaid, such as a socket or an unreadable directory, is mounted read-only.
  Fallible<> cover_piece(int directory, const DirectoryEntry& piece, const std::string& path) {
    const Fd lower = RF_TRY(open_at(directory, piece.name, O_PATH | O_NOFOLLOW));
    if (piece.type == DT_DIR) {
      auto covered = cover(lower.get(), path);
      if (covered || (covered.error().code != EINVAL && covered.error().code != EACCES))
        return covered;
    }
    return attach_mount(RF_TRY(clone_tree_as_it_is(lower.get(), "")).get(), root_, path);
  }

  HiddenMounts& hidden_;
  int root_;
  Fd changes_;
  Fd copies_;  // A separate tmpfs, so that the copies do not count against the job's size limit.
  std::size_t directories_ = 0;
  bool has_top_ = false;
};

}  // namespace

Fallible<std::string> HiddenMounts::add_directory() {
  if (!mount_) {
    mount_ = RF_TRY(new_mount("tmpfs", {{"mode", "700"}}));
    RF_CHECK(attach_mount(mount_.get(), sandbox_.template_root.get(), kHiddenMountsPoint));
  }
  std::string name = std::to_string(++directories_);
  RF_CHECK(make_node(mount_.get(), name, {}));
  return name;
}

Fallible<Fd> HiddenMounts::attach(Fd mount) {
  const std::string name = RF_TRY(add_directory());
  RF_CHECK(attach_mount(mount.get(), mount_.get(), name));
  return mount;
}

Fallible<> HiddenMounts::discard(const Fd& mount) {
  const auto name = mount_ ? add_directory() : std::string();
  if (mount_ && name && attach_mount(mount.get(), mount_.get(), *name)) return Ok{};
  return detach_mount(mount.get());
}

Fallible<> HiddenMounts::close() {
  directories_ = 0;
  return mount_ ? detach_mount(std::exchange(mount_, {}).get()) : Ok{};
}

Fd layer_staging_over(int old, int staging_directory, Staging& staging) {
  const std::set<std::string> left_out = staging.names_to_hide();
  const int fresh = staging.fresh.get();
  staging.as_new.reset();  // An overlay leaves xattrs, which rule out reuse.
  const auto white_out = [&](const std::string& name) {
    return mknodat(fresh, name.c_str(), S_IFCHR, 0) == 0;
  };
  if (std::ranges::all_of(left_out, white_out) &&
      mkdirat(staging_directory, Staging::kWork, S_IRWXU) == 0) {
    const auto upper = open_at(staging_directory, Staging::kNew, O_PATH | O_NOFOLLOW);
    const auto work = open_at(staging_directory, Staging::kWork, O_PATH | O_NOFOLLOW);
    if (auto overlay = upper && work ? new_overlay(old, upper->get(), work->get()) : Fd();
        overlay && *overlay && access(fd_path(overlay->get()).c_str(), W_OK) == 0) {
      staging.is_layered = true;
      return std::move(*overlay);
    }
  }
  for (const std::string& name : left_out) unlinkat(fresh, name.c_str(), 0);
  return {};
}

void copy_metadata(int model, int copy) {
  struct stat status {};
  if (fstat(model, &status) != 0) return;
  const std::string path = S_ISDIR(status.st_mode) ? "." : fd_path(copy);
  // Only root can chown the copy, and only root could have read a file whose mode forbids it.
  [[maybe_unused]] const int given = fchownat(copy, path.c_str(), status.st_uid, status.st_gid, 0);
  fchmodat(copy, path.c_str(), status.st_mode & (ACCESSPERMS | S_ISVTX), 0);
  utimensat(copy, path.c_str(), std::array{status.st_atim, status.st_mtim}.data(), 0);
}

Fallible<> mount_overlay(HiddenMounts& hidden, int lower, int root, const std::string& path,
                         std::uint64_t size) {
  Fd changes = RF_TRY(hidden.attach(RF_TRY(new_scratch(size, "700"))));
  auto mounted = OverlayMaker(hidden, root, std::move(changes)).cover(lower, path);
  if (mounted || mounted.error().stage != Stage::mount || is_shortage(mounted.error().code))
    return mounted;
  Fault error = mounted.error();
  error.message +=
      "; that needs Linux 5.11 with overlayfs, and a file system that can be its lower layer; use "
      "a scratch mount, and copy";
  return error;
}

}  // namespace ringfence
