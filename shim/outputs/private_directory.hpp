#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// A directory of this user's in /var/tmp. Its name depends on no setting, so that every supervisor
/// agrees on it, and it outlasts a restart.
class PrivateDirectory {
 public:
  PrivateDirectory() = default;
  /// Call while this process sees the host's files. The uid is added to `stem`.
  PrivateDirectory(int root, const std::string& stem);

  const std::string& path() const { return path_; }
  /// For reading. It fails if anyone else could change the directory.
  Fallible<Fd> open() const;
  /// The same, but it makes the directory if that is missing.
  Fallible<Fd> make() const;

 private:
  int root_ = -1;
  std::string path_;
};

}  // namespace ringfence
