#include "core/os/mount_calls.hpp"

#include <linux/mount.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

// These use syscall(): glibc has wrappers only from 2.36, and its header clashes with Linux's.

namespace ringfence {
namespace {

constexpr int kRecursive = 0x8000;
constexpr int kDetach = 2;
constexpr unsigned kNoSymlinks = 0x200000;

Fallible<Fd> open_tree_copy(int directory, const std::string& path, int flags) {
  return checked_fd(syscall(SYS_open_tree, directory, path.c_str(),
                            OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | flags),
                    Stage::mount, "copy a mount", path);
}

Fallible<> set_attributes(int mount, const mount_attr& attributes, int flags) {
  return checked(
      syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes),
      Stage::mount, "restrict a mount");
}

Fallible<> set_rights(int mount, MountRights rights, int flags) {
  mount_attr attributes{};
  attributes.attr_set = MOUNT_ATTR_NOSUID | (rights.write ? 0 : MOUNT_ATTR_RDONLY) |
                        (rights.execute ? 0 : MOUNT_ATTR_NOEXEC) |
                        (rights.devices ? 0 : MOUNT_ATTR_NODEV) |
                        (rights.follows_links ? 0 : kNoSymlinks);
  // Otherwise what the host mounts later would appear here, and be writable.
  attributes.propagation = MS_PRIVATE;
  return set_attributes(mount, attributes, flags);
}

}  // namespace

Fallible<Fd> new_mount(const char* type, MountOptions options, unsigned locked) {
  const Fd context =
      RF_TRY(checked_fd(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC), Stage::mount, "mount", type));
  for (const auto& [name, value] : options) {
    RF_CHECK(checked(syscall(SYS_fsconfig, context.get(),
                             value.empty() ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING, name,
                             value.empty() ? nullptr : value.c_str(), 0),
                     Stage::mount, "set the mount option", name));
  }
  RF_CHECK(checked(syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0),
                   Stage::mount, "mount", type));
  const std::string_view name = type;
  const unsigned attributes =
      locked | MOUNT_ATTR_NOSUID | (name == "tmpfs" ? MOUNT_ATTR_NOATIME : 0) |
      (name == "devpts" ? 0 : MOUNT_ATTR_NODEV) | (name == "proc" ? MOUNT_ATTR_NOEXEC : 0);
  return checked_fd(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, attributes), Stage::mount,
                    "mount", type);
}

// Only mount(2) takes a long list of layers before Linux 6.8. With xino, each mount is logged.
Fallible<> mount_read_only_overlay(int directory, std::span<const std::string> layers,
                                   const std::string& point) {
  const std::string options = "userxattr,xino=off,lowerdir=" + join(layers, ":");
  RF_CHECK(checked(fchdir(directory), Stage::mount, "enter the directory of the layers"));
  RF_CHECK(checked(syscall(SYS_mount, "overlay", point.c_str(), "overlay",
                           MS_RDONLY | MS_NOSUID | MS_NODEV, options.c_str()),
                   Stage::mount, "merge the layers"));
  return checked(chdir("/"), Stage::mount, "leave the directory of the layers");
}

Fallible<unsigned> locked_attributes(int directory, const std::string& path) {
  struct statvfs status {};
  RF_CHECK(checked(fstatvfs(RF_TRY(open_at(directory, path, O_PATH)).get(), &status), Stage::mount,
                   "inspect", path));
  unsigned attributes =
      (status.f_flag & ST_RELATIME) != 0 ? MOUNT_ATTR_RELATIME : MOUNT_ATTR_STRICTATIME;
  if ((status.f_flag & ST_NOATIME) != 0) attributes = MOUNT_ATTR_NOATIME;
  if ((status.f_flag & ST_NODIRATIME) != 0) attributes |= MOUNT_ATTR_NODIRATIME;
  return attributes;
}

Fallible<Fd> clone_tree(int directory, const std::string& path, MountRights rights) {
  Fd tree = RF_TRY(open_tree_copy(directory, path, kRecursive));
  RF_CHECK(set_rights(tree.get(), rights, kRecursive));
  return tree;
}

Fallible<Fd> clone_tree_as_it_is(int directory, const std::string& path) {
  return open_tree_copy(directory, path, kRecursive | AT_SYMLINK_NOFOLLOW);
}

bool has_mounts_inside(int directory) {
  const auto alone = clone_mount(directory);
  return !alone && alone.error().code == EINVAL;
}

Fallible<Fd> clone_mount(int directory, const std::string& path) {
  return open_tree_copy(directory, path, 0);
}

Fallible<> map_owners(int tree, int user_namespace) {
  mount_attr attributes{};
  attributes.attr_set = MOUNT_ATTR_IDMAP;
  attributes.userns_fd = static_cast<std::uint64_t>(user_namespace);
  return set_attributes(tree, attributes, kRecursive);
}

Fallible<> restrict_mount(int mount, MountRights rights) { return set_rights(mount, rights, 0); }

Fallible<> restrict_tree(int mount, MountRights rights) {
  return set_rights(mount, rights, kRecursive);
}

Fallible<> bind_in_place(const std::string& path) {
  return checked(syscall(SYS_mount, path.c_str(), path.c_str(), nullptr, MS_BIND, nullptr),
                 Stage::mount, "mount on", path);
}

Fallible<> make_writable(int mount) {
  mount_attr attributes{};
  attributes.attr_clr = MOUNT_ATTR_RDONLY;
  return set_attributes(mount, attributes, 0);
}

Fallible<> attach_mount(int mount, int root, const std::string& path) {
  return attach_mount_at(mount, RF_TRY(open_without_links(root, path)).get(), path);
}

Fallible<> attach_mount_at(int mount, int point, const std::string& name_for_errors) {
  return checked(syscall(SYS_move_mount, mount, "", point, "",
                         MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
                 Stage::mount, "mount on", name_for_errors);
}

Fallible<> detach_mount(int mount) {
  return detach_mount_at(mount == AT_FDCWD ? "." : fd_path(mount));
}

Fallible<> detach_mount_at(const std::string& path) {
  // EINVAL: the kernel has detached it already, because the host deleted its mount point.
  if (syscall(SYS_umount2, path.c_str(), kDetach) == 0 || errno == EINVAL) return Ok{};
  return os_error(Stage::mount, "unmount");
}

Fallible<> make_root(int directory) {
  RF_CHECK(checked(fchdir(directory), Stage::mount, "enter the new root"));
  return checked(chroot("."), Stage::mount, "switch to the new root");
}

Fallible<InHostNamespace> InHostNamespace::begin(int host_namespace, int own_namespace) {
  if (host_namespace < 0) return InHostNamespace(-1);
  RF_CHECK(checked(setns(host_namespace, CLONE_NEWNS), Stage::mount, "enter the host's mounts"));
  return InHostNamespace(own_namespace);
}

InHostNamespace::~InHostNamespace() {
  // It is not safe to go on: the next job would start in the host's mount namespace.
  if (home_ >= 0 && setns(home_, CLONE_NEWNS) != 0) _exit(1);
}

}  // namespace ringfence
