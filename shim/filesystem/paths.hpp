// Finds host paths without being led astray by symlinks that a job could have made.
#pragma once

#include <sys/stat.h>

#include <map>
#include <span>
#include <string>

#include "core/support/fault.hpp"
#include "shim/filesystem/write_history.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// Tells one file from every other, for as long as it is held open or mounted.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  bool operator==(const FileIdentity&) const = default;
};

/// A file on the host, held open so that it cannot be swapped.
struct Place {
  std::string path;  ///< Without symlinks.
  Fd fd;             ///< O_PATH.
  FileIdentity identity;
  mode_t mode = 0;
  std::map<std::string, std::string> links;  ///< The symlinks on the way: place, then target.

  bool is_folder() const { return S_ISDIR(mode); }
};

struct Lookup {
  int root = -1;  ///< The host's root.
  /// Folders that jobs can write. A symlink beneath one is an error with the code ELOOP.
  std::span<const std::string> untrusted;
  const WriteHistory* history = nullptr;  ///< More such folders.
  bool create_folders = false;

  /// The folder above `path` that jobs can write, if there is one.
  std::optional<std::string_view> untrusted_above(std::string_view path) const;
};

/// The error's message is the bare reason, for the caller to frame.
Fallible<Place> find_place(const Lookup& lookup, const std::string& path);

/// An absolute path in the form that the *at calls take from a root's descriptor.
inline std::string from_root(const std::string& path) {
  return path.size() > 1 ? path.substr(1) : ".";
}

/// Opens a path that holds no symlink, and fails if it does.
Fallible<Fd> open_without_links(int root, const std::string& path);

}  // namespace ringfence
