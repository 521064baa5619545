#pragma once

#include <functional>
#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A temporary directory, locked for as long as its creator or any fork of it lives. By the lock, a
/// later run can tell a directory that a crash left behind from one that is in use.
class OwnedDirectory {
 public:
  using Remover = std::function<void(int parent, const std::string& name)>;

  /// `parent` is absolute and without symlinks; `root` is the host's root.
  static Fallible<OwnedDirectory> create(int root, const std::string& parent, Remover remover);
  /// As `create`, in a directory that is open already. `parent` is its path.
  static Fallible<OwnedDirectory> create_in(Fd parent_fd, const std::string& parent,
                                            Remover remover);
  /// Removes this user's directories in `parent` whose owners are all dead.
  static void sweep(int root, const std::string& parent, const Remover& remover);
  static void sweep_in(int parent_fd, const Remover& remover);

  OwnedDirectory(OwnedDirectory&&) noexcept = default;
  OwnedDirectory& operator=(OwnedDirectory&&) = delete;
  ~OwnedDirectory();

  /// Lets any `sweep` remove the directory.
  void unlock() const;
  /// False if a `sweep` holds the lock.
  bool lock_again() const;
  /// False if someone has removed it.
  bool exists() const;
  int fd() const { return directory_.get(); }
  const std::string& path() const { return path_; }

 private:
  OwnedDirectory() = default;

  Fd parent_;
  Fd directory_;
  std::string path_;
  Remover remover_;
};

/// Removes a tree that a job made, however deep and whatever its modes. Follows no symlink,
/// and enters no mount.
void remove_tree(int parent, const std::string& name);
/// Removes each entry of a directory unless `stays` accepts its name. False if a removal failed.
bool empty_directory(int directory, const std::function<bool(const std::string&)>& stays);

}  // namespace ringfence
