// The system calls that name paths, and what each accesses for.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace ringfence {

/// What a job means to do with a path.
enum class AccessKind : std::uint8_t {
  look,  ///< Only to learn that it is there.
  read,  ///< Or to list it.
  execute,
  connect,
  // The rest would change something.
  retouch,  ///< Its mode or its times.
  change,   ///< The contents of one that exists.
  save,     ///< The same, or to make it.
  add,      ///< A name that is not taken.
  replace,  ///< A name, taken or not.
  remove,
};

struct PathAccess {
  AccessKind kind = AccessKind::look;
  std::string path;
  std::string directory;  ///< In the job's view. Where a relative path starts.
  bool follows = true;    ///< A symlink at its end.

  bool is_relative() const { return !path.starts_with('/'); }
};

/// The permission that a access takes.
struct Permission {
  int mode = F_OK;
  bool of_directory = false;  ///< It is needed of the directory that holds the path.
};

/// Empty if the access must fail whatever is permitted.
inline std::optional<Permission> permission_for(AccessKind kind, bool exists) {
  constexpr Permission kOfDirectory{W_OK | X_OK, true};
  if (kind == AccessKind::replace ||
      (!exists && (kind == AccessKind::save || kind == AccessKind::add)))
    return kOfDirectory;
  if (!exists || kind == AccessKind::add) return std::nullopt;
  if (kind == AccessKind::remove) return kOfDirectory;
  if (kind == AccessKind::look || kind == AccessKind::retouch) return Permission{F_OK};
  return Permission{kind == AccessKind::read ? R_OK : kind == AccessKind::execute ? X_OK : W_OK};
}

/// One path of one call. A call with two has two rows.
struct PathCall {
  /// How a further argument bears on the access.
  enum class Detail : std::uint8_t { none, no_follow, open_flags, open_how, access_mode, at_flags };
  static constexpr int kFromDirectory = -1;

  long number{};
  int directory_argument{};
  std::size_t path_argument{};
  AccessKind kind{};
  Detail detail = Detail::none;
  std::size_t detail_argument = 0;

  /// `value` is that argument; for `open_how`, the flags that it points to.
  PathAccess access_with(std::uint64_t value) const;
};

std::span<const PathCall> path_calls();

}  // namespace ringfence
