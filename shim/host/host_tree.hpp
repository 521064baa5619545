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

/// What the caller could read in /etc, but others cannot.
class PrivateFiles {
 public:
  struct Entry {
    FileIdentity identity;
    bool is_directory = false;
    std::chrono::nanoseconds
        changed{};  ///< A new file can have the inode number of the one that it replaced.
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

/// A shim's way back to the host's files, once it has left them for a root of its own.
struct HostTree {
  HostFiles files() const { return HostFiles(root.get()); }
  Fallible<HostVisit> visit() const {
    return HostVisit::begin(host_mounts.get(), own_mounts.get());
  }
  /// Of a directory of the host's, and not yet attached.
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
