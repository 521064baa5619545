// shim/host holds what a shim knows about the host's files. `HostTree` keeps descriptors for the
// host's root and mount namespace, so that grants can be opened from inside a sandbox. It also
// lists the private files in /etc, which are hidden by masks: unreadable files mounted over them.
// Read shared_history.hpp next, for the table of the directories that jobs could write.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "core/os/host_files.hpp"
#include "core/os/metadata_snapshot.hpp"
#include "core/os/mount_calls.hpp"
#include "core/support/file_system.hpp"
#include "core/support/instant.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// The files and directories in /etc that the caller can read but other users cannot.
class PrivateFiles {
 public:
  struct Entry {
    FileIdentity identity;
    bool is_directory = false;
    std::chrono::nanoseconds
        /// The ctime, since a new file can reuse the inode number of the one it replaced.
        changed{};
    bool operator==(const Entry&) const = default;
  };

  /// Scans again if /etc has changed or the last scan is old. True if the set now differs.
  Fallible<bool> refresh(int root);
  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  std::map<std::string, Entry> entries_;
  MetadataSnapshot snapshot_;
  Instant stale_at_{};
};

/// A shim's access to the host's files after it has switched to a root of its own.
struct HostTree {
  HostFiles files() const { return HostFiles(root.get()); }
  Fallible<InHostNamespace> visit() const {
    return InHostNamespace::begin(host_mounts.get(), own_mounts.get());
  }
  /// Clones a host directory as a writable mount, which is not yet attached.
  Fallible<Fd> writable_copy_of(int directory) const;
  /// Call after entering a new mount namespace.
  Fallible<> note_own_mounts();

  Fd root;         ///< The host's root directory.
  Fd host_mounts;  ///< A mount namespace that follows the host's. Namespace jail only.
  Fd own_mounts;   ///< This process's mount namespace. Namespace jail only.
  BaseView base;
  PrivateFiles private_files;
};

}  // namespace ringfence
