#pragma once

#include <string>
#include <vector>

#include "core/os/metadata_snapshot.hpp"
#include "core/support/file_system.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {

/// One of a sandbox's scratch directories, such as /tmp. It is a tmpfs that is reused for job after
/// job, as long as it can be restored to its original state.
class ScratchDirectory {
 public:
  explicit ScratchDirectory(const ViewEntry& entry) : entry_(&entry) {}

  const std::string& path() const { return entry_->destination; }
  bool is_mounted() const { return static_cast<bool>(directory_); }
  int directory() const { return directory_.get(); }
  Fallible<> mount(int root, std::uint64_t size);
  /// Also detaches everything that is mounted inside.
  Fallible<> unmount();
  /// Call when init makes or removes a node directly in this directory.
  void note_change() { as_new_.reset(); }

  /// Call before each job. `is_covered` means that a grant hides this directory from the job.
  void note_start(bool is_covered, const Nodes& nodes);
  /// Empties the directory once the job's processes are gone. False if it must be replaced instead.
  bool make_as_new();

 private:
  /// Free blocks and free inodes. They reveal deleted files that are still open.
  using Room = std::pair<std::uint64_t, std::uint64_t>;
  struct AsNew {
    MetadataSnapshot snapshot;
    std::optional<DirectoryTraits> traits;
    Room room;
    PathSet points;  // The nodes that init made in the directory.
    std::vector<std::pair<std::string, MetadataSnapshot>> links;
  };

  Room room() const;
  bool empty_it();

  const ViewEntry* entry_;
  Fd directory_;
  std::optional<AsNew> as_new_;
};

/// Makes a view's `home_links` in the directory that is the job's private home.
Fallible<> make_home_links(const Links& links, const std::string& home);
/// Whether `home` holds exactly these links. It is always false if a link is in a subdirectory.
bool holds_only_home_links(const Links& links, const std::string& home);

}  // namespace ringfence
