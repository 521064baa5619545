// How a layer of overlayfs deletes what the layers below it have.
#pragma once

#include <sys/stat.h>
#include <sys/xattr.h>

#include <string>

namespace ringfence {

inline constexpr const char* kOpaqueAttribute = "user.overlay.opaque";

/// A whiteout hides the file or directory of its name.
inline bool is_whiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

/// An opaque directory is not merged with those of its name.
inline bool is_opaque_directory(const std::string& path) {
  char mark = 0;
  return getxattr(path.c_str(), kOpaqueAttribute, &mark, 1) == 1 && mark == 'y';
}

}  // namespace ringfence
