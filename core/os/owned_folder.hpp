#pragma once

#include <functional>
#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A folder with a fresh name, locked for as long as its maker or any fork of it lives. The lock
/// is how a later start tells what a crash left from what is in use.
class OwnedFolder {
 public:
  using Remover = std::function<void(int parent, const std::string& name)>;

  /// `parent` is absolute and without symlinks; `root` is the host's root.
  static Fallible<OwnedFolder> create(int root, const std::string& parent, Remover remover);
  /// In a folder that is open already. `parent` is its path.
  static Fallible<OwnedFolder> create_in(Fd holder, const std::string& parent, Remover remover);
  /// Removes this user's folders in `parent` whose owners are all dead.
  static void sweep(int root, const std::string& parent, const Remover& remover);
  static void sweep_in(int holder, const Remover& remover);

  OwnedFolder(OwnedFolder&&) noexcept = default;
  OwnedFolder& operator=(OwnedFolder&&) = delete;
  ~OwnedFolder();

  /// Lets any sweep take it.
  void unlock() const;
  /// False if a sweep is at it.
  bool lock_again() const;
  /// False if someone has removed it.
  bool exists() const;
  int fd() const { return folder_.get(); }
  const std::string& path() const { return path_; }

 private:
  OwnedFolder() = default;

  Fd parent_;
  Fd folder_;
  std::string path_;
  Remover remover_;
};

/// Removes a tree that a job made, however deep and whatever its modes. Follows no symlink,
/// and enters no mount.
void remove_tree(int parent, const std::string& name);
/// The same for each name in a folder but those that `stays`. False if any other is left.
bool empty_folder(int folder, const std::function<bool(const std::string&)>& stays);

}  // namespace ringfence
