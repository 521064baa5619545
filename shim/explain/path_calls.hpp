// The system calls that take paths, and the kind of access that each one makes.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace ringfence {

/// What a job means to do with a path.
enum class AccessKind : std::uint8_t {
  look,  ///< Check that the file exists, as stat does.
  read,  ///< Read a file, or list a directory.
  execute,
  connect,
  // The kinds from here on are writes.
  set_metadata,  ///< Change the mode or times.
  change,        ///< Write to an existing file.
  save,          ///< Write to a file, and create it if it is missing.
  add,           ///< Create a name that must not exist yet, as mkdir does.
  replace,       ///< Create or replace a name, as rename does.
  remove,
};

struct PathAccess {
  AccessKind kind = AccessKind::look;
  std::string path;
  std::string directory;   ///< Where a relative path starts, as the job sees it.
  bool follows = true;     ///< Whether a symlink in the last component is followed.
  bool only_asks = false;  ///< It checks the permission, as access(2) does.
  bool only_appends = false;

  bool is_relative() const { return !path.starts_with('/'); }
};

/// The file permission that an access needs.
struct Permission {
  int mode = F_OK;
  bool of_directory = false;  ///< The permission is needed on the parent directory.
};

/// Empty if the access fails whatever the permissions are, such as a read of a missing file.
inline std::optional<Permission> permission_for(AccessKind kind, bool exists) {
  constexpr Permission kOfDirectory{W_OK | X_OK, true};
  if (kind == AccessKind::replace ||
      (!exists && (kind == AccessKind::save || kind == AccessKind::add)))
    return kOfDirectory;
  if (!exists || kind == AccessKind::add) return std::nullopt;
  if (kind == AccessKind::remove) return kOfDirectory;
  if (kind == AccessKind::look || kind == AccessKind::set_metadata) return Permission{F_OK};
  return Permission{kind == AccessKind::read ? R_OK : kind == AccessKind::execute ? X_OK : W_OK};
}

/// Describes one path argument of a system call. A call with two paths, such as rename, has two.
struct PathCall {
  /// How to read the argument at `detail_argument`, such as open flags, which refines the access.
  enum class Detail : std::uint8_t { none, no_follow, open_flags, open_how, access_mode, at_flags };
  static constexpr int kFromDirectory = -1;

  long number{};
  int directory_argument{};
  std::size_t path_argument{};
  AccessKind kind{};
  Detail detail = Detail::none;
  std::size_t detail_argument = 0;

  /// `value` is the argument at `detail_argument` or, for `open_how`, the flags that it points to.
  PathAccess access_with(std::uint64_t value) const;
};

std::span<const PathCall> path_calls();

}  // namespace ringfence
