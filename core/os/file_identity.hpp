// "The same file" means one thing everywhere: the same device and inode.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <optional>
#include <string>

#include "core/support/file_system.hpp"

namespace ringfence {

inline FileIdentity identity_in(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

inline std::optional<FileIdentity> identity_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? std::optional(identity_in(status)) : std::nullopt;
}

/// Whether `name` in `directory` is the root of a mount. An empty name means the directory itself.
inline bool is_mount_root(int directory, const std::string& name = {}) {
  struct statx status {};
  return statx(directory, name.c_str(), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

/// Follows symlinks.
inline std::optional<FileIdentity> identity_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(identity_in(status)) : std::nullopt;
}

/// Each argument is a descriptor or a path. False if either names no file.
bool is_same_file(const auto& one, const auto& other) {
  const auto identity = identity_of(one);
  return identity && identity == identity_of(other);
}

/// Whether the path exists and is not a regular file, so that opening it cannot truncate it.
inline bool is_special_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

/// Whether writing to `path` would destroy `other`. A terminal can be both input and output.
bool is_same_regular_file(const std::string& path, const auto& other) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         identity_in(status) == identity_of(other);
}

}  // namespace ringfence
