// The mount API, with descriptors in place of paths.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <utility>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

struct MountRights {
  bool write = false;
  bool execute = true;
  bool devices = false;
  bool follows_links = true;  ///< Only Linux 5.14 and later can forbid it.
};

using MountOptions = std::initializer_list<std::pair<const char*, std::string>>;

/// A new file system, not yet attached, and writable until it is restricted. An option without a
/// value is a flag.
Fallible<Fd> new_mount(const char* type, MountOptions options, unsigned locked = 0);
/// Mounts an overlay of `layers`, top first, on `point`. All are short names in `directory`.
Fallible<> mount_read_only_overlay(int directory, std::span<const std::string> layers,
                                   const std::string& point);

/// The atime flags of a mount. In a user namespace, a new /proc must have those of the host's.
Fallible<unsigned> locked_attributes(int directory, const std::string& path);
/// A private copy of the tree at a path, with all mounts beneath it, not yet attached. The tree
/// must be in the current mount namespace.
Fallible<Fd> clone_tree(int directory, const std::string& path, MountRights rights);
/// As `clone_tree`, but the mounts keep their flags. A symlink is copied, and not followed.
Fallible<Fd> clone_tree_as_it_is(int directory, const std::string& path);
/// Whether the host has mounts beneath this directory. If so, the kernel does not let a user
/// namespace clone the directory without them, since that would uncover what they hide.
bool has_mounts_inside(int directory);
/// A copy of one mount, without those beneath it, not yet attached.
Fallible<Fd> clone_mount(int directory, const std::string& path = {});
/// Makes a detached tree an idmapped mount, with the id mapping of `user_namespace`.
Fallible<> map_owners(int tree, int user_namespace);
Fallible<> restrict_mount(int mount, MountRights rights);
/// As `restrict_mount`, but also for all the mounts beneath `mount`.
Fallible<> restrict_tree(int mount, MountRights rights);
/// Bind-mounts a path on itself, so that it can have other mount flags than its neighbours.
Fallible<> bind_in_place(const std::string& path);
/// Clears the read-only flag that `restrict_mount` set, and no other flag.
Fallible<> make_writable(int mount);
/// `path` is absolute within `root`, and must hold no symlink.
Fallible<> attach_mount(int mount, int root, const std::string& path);
/// `point` is a descriptor of the mount point, which may be a symlink.
Fallible<> attach_mount_at(int mount, int point, const std::string& name_for_errors);
/// Detaches a mount and all beneath it.
Fallible<> detach_mount(int mount);
/// As `detach_mount`, but by path. Use it only if no other process can change that path.
Fallible<> detach_mount_at(const std::string& path);
/// Makes a directory this process's root and working directory.
Fallible<> make_root(int directory);

/// Keeps this process in the host's mount namespace for the lifetime of the object.
class InHostNamespace {
 public:
  /// Does nothing if `host_namespace` is -1, for a process that has never left the host's.
  static Fallible<InHostNamespace> begin(int host_namespace, int own_namespace);
  InHostNamespace(InHostNamespace&& other) noexcept : home_(std::exchange(other.home_, -1)) {}
  InHostNamespace& operator=(InHostNamespace&&) = delete;
  ~InHostNamespace();

 private:
  explicit InHostNamespace(int home) : home_(home) {}
  int home_;
};

}  // namespace ringfence
