// The mount API, with descriptors in place of paths.
#pragma once

#include <initializer_list>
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
/// How a mount keeps access times. In a user namespace, a new /proc must do as the host's does.
Fallible<unsigned> locked_attributes(int directory, const std::string& path);
/// A private copy of the tree at a path, with all mounts beneath it, not yet attached. The tree
/// must be in the current mount namespace.
Fallible<Fd> clone_tree(int directory, const std::string& path, MountRights rights);
/// The same with the rights that it has. A symlink is copied, and not followed.
Fallible<Fd> clone_tree_as_it_is(int directory, const std::string& path);
/// Whether mounts of the host's lie beneath this directory. Then the kernel lets no user namespace
/// have the directory without them, which would uncover what they hide.
bool has_mounts_inside(int directory);
/// A copy of one mount, without those beneath it, not yet attached.
Fallible<Fd> clone_mount(int directory, const std::string& path = {});
/// Shows the owners in a tree that is not yet attached as a user namespace maps them.
Fallible<> map_owners(int tree, int user_namespace);
Fallible<> restrict_mount(int mount, MountRights rights);
/// The same for all the mounts beneath it too.
Fallible<> restrict_tree(int mount, MountRights rights);
/// Makes a file or directory a mount of its own, which can have other rights than its neighbours.
Fallible<> bind_in_place(const std::string& path);
/// Takes back only the read-only flag, which `restrict_mount` gave.
Fallible<> make_writable(int mount);
/// `path` is absolute within `root`, and must hold no symlink.
Fallible<> attach_mount(int mount, int root, const std::string& path);
/// `point` is open, and may be a symlink.
Fallible<> attach_mount_at(int mount, int point, const std::string& name_for_errors);
/// Detaches a mount and all beneath it.
Fallible<> detach_mount(int mount);
/// The same for one whose path no one else can change.
Fallible<> detach_mount_at(const std::string& path);
/// Makes a directory this process's root and working directory.
Fallible<> make_root(int directory);

/// Puts this process in the host's view of the mounts for as long as it lives.
class HostVisit {
 public:
  static Fallible<HostVisit> begin(int host_namespace, int own_namespace);
  HostVisit(HostVisit&& other) noexcept : home_(std::exchange(other.home_, -1)) {}
  HostVisit& operator=(HostVisit&&) = delete;
  ~HostVisit();

 private:
  explicit HostVisit(int home) : home_(home) {}
  int home_;
};

}  // namespace ringfence
