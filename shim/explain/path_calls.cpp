#include "shim/explain/path_calls.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>

namespace ringfence {
namespace {

PathAccess access_to_open(std::uint64_t flags) {
  const bool follows = (flags & O_NOFOLLOW) == 0;
  if ((flags & O_PATH) != 0) return {.kind = AccessKind::look, .follows = follows};
  // O_TMPFILE names a directory. If it fails, programs create a named file, which is examined then.
  if ((flags & O_TMPFILE) == O_TMPFILE) return {.kind = AccessKind::look};
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0)
    return {.kind = AccessKind::add, .follows = false};
  if ((flags & O_CREAT) != 0)
    return {.kind = AccessKind::save,
            .follows = follows,
            .only_appends = (flags & (O_ACCMODE | O_APPEND | O_TRUNC)) == (O_WRONLY | O_APPEND)};
  return {.kind = (flags & O_ACCMODE) == O_RDONLY ? AccessKind::read : AccessKind::change,
          .follows = follows};
}

}  // namespace

PathAccess PathCall::access_with(std::uint64_t value) const {
  switch (detail) {
    case Detail::open_flags:
    case Detail::open_how:
      return access_to_open(value);
    case Detail::access_mode:
      return {.kind = (value & W_OK) != 0   ? AccessKind::change
                      : (value & R_OK) != 0 ? AccessKind::read
                                            : AccessKind::look,
              .only_asks = true};
    case Detail::at_flags:
      return {.kind = kind, .follows = (value & AT_SYMLINK_NOFOLLOW) == 0};
    case Detail::none:
    case Detail::no_follow:
      break;
  }
  return {.kind = kind, .follows = detail == Detail::none};
}

std::span<const PathCall> path_calls() {
  using enum AccessKind;
  using enum PathCall::Detail;
  constexpr int kHere = PathCall::kFromDirectory;
  // clang-format off
  static constexpr auto kCalls = std::to_array<PathCall>({
      {SYS_openat, 0, 1, read, open_flags, 2},
      {SYS_openat2, 0, 1, read, open_how, 2},
      {SYS_newfstatat, 0, 1, look, at_flags, 3},
      {SYS_statx, 0, 1, look, at_flags, 2},
      {SYS_statfs, kHere, 0, look},
      {SYS_faccessat, 0, 1, look, access_mode, 2},
      {SYS_faccessat2, 0, 1, look, access_mode, 2},
      {SYS_readlinkat, 0, 1, look, no_follow},
      {SYS_chdir, kHere, 0, look},
      {SYS_execve, kHere, 0, execute},
      {SYS_execveat, 0, 1, execute},
      {SYS_truncate, kHere, 0, change},
      {SYS_fchmodat, 0, 1, set_metadata},
      {SYS_utimensat, 0, 1, set_metadata, at_flags, 3},
      {SYS_mkdirat, 0, 1, add, no_follow},
      {SYS_mknodat, 0, 1, add, no_follow},
      {SYS_symlinkat, 1, 2, add, no_follow},
      {SYS_unlinkat, 0, 1, remove, no_follow},
      {SYS_linkat, 0, 1, look, no_follow}, {SYS_linkat, 2, 3, add, no_follow},
      {SYS_renameat2, 0, 1, remove, no_follow}, {SYS_renameat2, 2, 3, replace, no_follow},
#ifdef SYS_renameat
      {SYS_renameat, 0, 1, remove, no_follow}, {SYS_renameat, 2, 3, replace, no_follow},
#endif
#ifdef SYS_open
      {SYS_open, kHere, 0, read, open_flags, 1},
      {SYS_creat, kHere, 0, save},
      {SYS_stat, kHere, 0, look},
      {SYS_lstat, kHere, 0, look, no_follow},
      {SYS_access, kHere, 0, look, access_mode, 1},
      {SYS_readlink, kHere, 0, look, no_follow},
      {SYS_chmod, kHere, 0, set_metadata},
      {SYS_mkdir, kHere, 0, add, no_follow},
      {SYS_mknod, kHere, 0, add, no_follow},
      {SYS_symlink, kHere, 1, add, no_follow},
      {SYS_unlink, kHere, 0, remove, no_follow},
      {SYS_rmdir, kHere, 0, remove, no_follow},
      {SYS_link, kHere, 0, look, no_follow}, {SYS_link, kHere, 1, add, no_follow},
      {SYS_rename, kHere, 0, remove, no_follow}, {SYS_rename, kHere, 1, replace, no_follow},
#endif
  });
  // clang-format on
  return kCalls;
}

}  // namespace ringfence
