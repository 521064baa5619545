#pragma once

#include <string>

#include "core/support/fault.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// A folder with a fresh name, locked for as long as its maker or any fork of it lives. The lock
/// is how a later start tells what a crash left from what is in use.
class OwnedFolder {
 public:
  using Remover = void (*)(int parent, const std::string& name);

  /// `parent` is absolute and without symlinks; `root` is the host's root.
  static Fallible<OwnedFolder> create(int root, const std::string& parent, Remover remover);
  /// Removes this user's folders in `parent` whose owners are all dead.
  static void sweep(int root, const std::string& parent, Remover remover);

  OwnedFolder(OwnedFolder&&) noexcept = default;
  OwnedFolder& operator=(OwnedFolder&&) = delete;
  ~OwnedFolder();

  /// False if someone has removed it.
  bool exists() const;
  int fd() const { return folder_.get(); }
  const std::string& path() const { return path_; }

 private:
  OwnedFolder() = default;

  Fd parent_;
  Fd folder_;
  std::string path_;
  Remover remover_ = nullptr;
};

/// Removes a tree that a job made, however deep and whatever its modes. Follows no symlink.
void remove_tree(int parent, const std::string& name);

}  // namespace ringfence
