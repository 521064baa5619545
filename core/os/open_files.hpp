// Finds the files that some processes have open, or mapped, for writing.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <set>
#include <span>
#include <utility>

namespace ringfence {

class FilesBeingWritten {
 public:
  /// The processes should be stopped, so that the answer holds until they are killed.
  static FilesBeingWritten by(std::span<const pid_t> processes);

  bool contains(const struct stat& file) const { return files_.contains(key_of(file)); }

 private:
  /// The inode and mtime. The device is not used, since overlayfs shows a file under another one.
  using Key = std::pair<std::uint64_t, std::int64_t>;
  static Key key_of(const struct stat& file) { return {file.st_ino, file.st_mtim.tv_sec}; }

  std::set<Key> files_;
};

}  // namespace ringfence
