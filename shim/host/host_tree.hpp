// shim/host holds what a shim knows about the host's files. `HostTree` keeps descriptors for the
// host's root and mount namespace, so that grants can be opened from inside a sandbox. It also
// lists the private files in /etc, which are hidden by masks: unreadable files mounted over them.
// Read shared_history.hpp next, for the table of the directories that jobs could write.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "core/os/child_task.hpp"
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
    /// The ctime, since a new file can reuse the inode number of the one it replaced.
    std::chrono::nanoseconds changed{};
    bool operator==(const Entry&) const = default;
  };

  /// Starts the first scan in a child, since it takes longer than all the rest of a launcher's
  /// set-up. The next `refresh`, in this process or any fork of it, waits for the result.
  void start_scan(int root);
  bool is_scanning() const { return first_scan_ && !first_scan_->child.has_ended(); }
  /// Scans again if /etc has changed or the last scan is old. True if the set now differs.
  Fallible<bool> refresh(int root);
  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  struct FirstScan {
    ChildTask child;
    Fd result;
  };

  void note_scan(const MetadataSnapshot& before, Instant now);
  void take_first_scan();

  std::unique_ptr<FirstScan> first_scan_;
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
  bool has_own_etc = false;  ///< The template has an /etc that needs no masks.
  PrivateFiles private_files;
};

}  // namespace ringfence
