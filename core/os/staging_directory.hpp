#pragma once

#include <optional>
#include <string>

#include "core/os/owned_directory.hpp"

namespace ringfence {

/// A directory in which files are prepared before they are renamed into place. It lies inside a
/// hidden directory that all of the user's share, and the last to leave removes that too.
class StagingDirectory {
 public:
  /// The shared directory for jobs' outputs, `.ringfence-staging-UID`.
  static const std::string& shared_name();
  /// `place` is absolute and without symlinks; `root` is the host's root.
  static Fallible<StagingDirectory> take(int root, const std::string& place,
                                         const std::string& shared = shared_name(),
                                         const OwnedDirectory::Remover& remover = remove_tree);
  /// Removes the directories in `place` whose owners are dead.
  static void sweep(int root, const std::string& place, const std::string& shared,
                    const OwnedDirectory::Remover& remover);
  StagingDirectory(StagingDirectory&&) noexcept = default;
  StagingDirectory& operator=(StagingDirectory&&) = delete;
  ~StagingDirectory();

  int fd() const { return own_->fd(); }
  const OwnedDirectory& directory() const { return *own_; }

 private:
  StagingDirectory() = default;
  Fd place_;
  std::string shared_;
  std::optional<OwnedDirectory> own_;
};

}  // namespace ringfence
