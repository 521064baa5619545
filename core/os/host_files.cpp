#include "core/os/host_files.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cassert>

#include "core/os/file_identity.hpp"
#include "core/os/metadata_snapshot.hpp"
#include "core/os/os.hpp"
#include "core/os/whiteouts.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

int open_direct(int root, const std::string& path, int flags = 0) {
  open_how how{};
  how.flags = static_cast<unsigned>(O_PATH | O_CLOEXEC | flags);
  how.resolve = (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT) | RESOLVE_NO_SYMLINKS;
  return static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how));
}

FileType type_in(mode_t mode) {
  if (S_ISREG(mode)) return FileType::file;
  if (S_ISDIR(mode)) return FileType::directory;
  if (S_ISLNK(mode)) return FileType::link;
  if (S_ISCHR(mode) || S_ISBLK(mode)) return FileType::device;
  return S_ISFIFO(mode) ? FileType::pipe : FileType::other;
}

FoundFile place_in(const struct statx& status) {
  static const uid_t own_uid = geteuid();
  return {.identity = {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino},
          .type = type_in(status.stx_mode),
          .executable = (status.stx_mode & 0111) != 0,
          .is_ours = status.stx_uid == own_uid,
          .changed = in_nanoseconds(status.stx_ctime)};
}

/// Opens a file and describes it. `open` takes extra open flags, and returns a descriptor.
Fallible<FoundFile> hold(auto open) {
  struct statx status {};
  const auto describe = [&](const Fd& fd) {
    return fd && statx(fd.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) == 0;
  };
  Fd fd(open(0));
  if (!describe(fd)) return bare_reason();
  // An O_PATH open triggers an automount only with O_DIRECTORY. autofs does not set
  // STATX_ATTR_AUTOMOUNT on its mount points, but they have size 0.
  if (S_ISDIR(status.stx_mode) &&
      (status.stx_size == 0 || (status.stx_attributes & STATX_ATTR_AUTOMOUNT) != 0)) {
    fd.reset(open(O_DIRECTORY));
    if (!describe(fd)) return bare_reason();
  }
  FoundFile place = place_in(status);
  place.held = std::make_shared<HeldFile>(HeldFile{std::move(fd)});
  return place;
}

}  // namespace

int descriptor_of(const FoundFile& place) {
  assert(place.held);
  return place.held->fd.get();
}

int HostFiles::descriptor_or_root(const FoundFile* directory) const {
  return directory != nullptr ? descriptor_of(*directory) : root_;
}

Fallible<FoundFile> HostFiles::find_direct(const std::string& path) const {
  FoundFile place = RF_TRY(hold([&](int flags) { return open_direct(root_, path, flags); }));
  place.path = normal_path(path);
  return place;
}

Fallible<FoundFile> HostFiles::find_in(const FoundFile* directory, const std::string& name) const {
  FoundFile place = RF_TRY(hold([&](int flags) {
    return openat(descriptor_or_root(directory), name.c_str(),
                  O_PATH | O_NOFOLLOW | O_CLOEXEC | flags);
  }));
  place.path = normal_path(join_path(directory != nullptr ? directory->path : "/", name));
  return place;
}

Fallible<FoundFile> HostFiles::stat_in(const FoundFile& directory, const std::string& name) const {
  struct statx status {};
  if (statx(descriptor_of(directory), name.c_str(), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
            STATX_BASIC_STATS, &status) != 0)
    return bare_reason();
  FoundFile place = place_in(status);
  place.path = join_path(directory.path, name);
  return place;
}

Fallible<std::string> HostFiles::target_of(const FoundFile& link) const {
  auto target = read_link(descriptor_of(link), "");
  return target ? target : bare_reason(target.error().code);
}

Fallible<> HostFiles::make_directory(const FoundFile* directory, const std::string& name) const {
  if (!user_may(descriptor_or_root(directory), W_OK | X_OK)) return bare_reason(EACCES);
  if (mkdirat(descriptor_or_root(directory), name.c_str(), 0777) == 0 || errno == EEXIST)
    return Ok{};
  return bare_reason();
}

Fallible<std::vector<std::string>> HostFiles::names_in(const FoundFile& directory) const {
  std::vector<std::string> names;
  for (DirectoryEntry& entry : RF_TRY(list_directory(descriptor_of(directory), ".")))
    names.push_back(std::move(entry.name));
  return names;
}

bool HostFiles::holds_only(const std::string& directory,
                           std::span<const std::string_view> names) const {
  // This bounds the work. ext4 hashes every name in a block, however few are asked for.
  constexpr off_t kLargestListed = 4096;
  struct stat status {};
  const std::string path = from_root(directory);
  if (fstatat(root_, path.c_str(), &status, 0) != 0 || status.st_size > kLargestListed)
    return false;
  const auto entries = list_directory(root_, path);
  return entries && std::ranges::all_of(*entries, [&](const DirectoryEntry& each) {
           return std::ranges::count(names, each.name) > 0;
         });
}

std::string HostFiles::head_of(const FoundFile& file) const {
  if (file.type != FileType::file) return {};
  const auto opened = open_at(AT_FDCWD, fd_path(descriptor_of(file)), O_RDONLY | O_NONBLOCK);
  return opened ? current_text(opened->get()) : std::string();
}

bool HostFiles::hides_lower_layers(const FoundFile& file) const {
  if (file.is_directory()) return is_opaque_directory(fd_path(descriptor_of(file)));
  struct stat status {};
  return file.type == FileType::device && fstat(descriptor_of(file), &status) == 0 &&
         is_whiteout(status);
}

Fallible<Fd> open_without_links(int root, const std::string& path, int flags) {
  return checked_fd(open_direct(root, path, flags), Stage::mount, "find the mount point", path);
}

bool exists_without_links(const std::string& path) {
  return static_cast<bool>(Fd(open_direct(AT_FDCWD, path)));
}

Fallible<Fd> make_directories(int root, const std::string& path, mode_t mode) {
  auto directory = open_without_links(root, path, O_DIRECTORY);
  if (directory || directory.error().code != ENOENT) return directory;
  const Fd above = RF_TRY(make_directories(root, std::string(parent_path(path)), mode));
  if (mkdirat(above.get(), std::string(last_name(path)).c_str(), mode) != 0 && errno != EEXIST)
    return os_error(Stage::file, "make the directory", path);
  return open_without_links(root, path, O_DIRECTORY);
}

Fallible<Fd> open_again(int root, const FoundFile& place) {
  return checked_fd(open_direct(root, place.path), Stage::grant, "find", place.path);
}

}  // namespace ringfence
