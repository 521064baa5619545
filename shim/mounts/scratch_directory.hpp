#pragma once

#include <string>
#include <vector>

#include "core/os/metadata_snapshot.hpp"
#include "core/support/file_system.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {

/// One of a sandbox's scratch directories: a tmpfs that serves job after job while it can be made
/// as new.
class ScratchDirectory {
 public:
  explicit ScratchDirectory(const ViewEntry& entry) : entry_(&entry) {}

  const std::string& path() const { return entry_->destination; }
  bool is_mounted() const { return static_cast<bool>(directory_); }
  Fallible<> mount(int root, std::uint64_t size);
  /// With all that is mounted in it.
  Fallible<> unmount();
  /// Call when set-up makes or removes a node directly in it.
  void note_change() { as_new_.reset(); }

  /// Call before each job. What a grant covers, the job cannot reach.
  void note_start(bool is_covered, const Nodes& nodes);
  /// Call once the job's processes are gone. False if it must be replaced.
  bool make_as_new();

 private:
  /// Free blocks and inodes, which tell of files that have no name and are still open.
  using Room = std::pair<std::uint64_t, std::uint64_t>;
  struct AsNew {
    MetadataSnapshot snapshot;
    std::optional<DirectoryTraits> traits;
    Room room;
    PathSet points;  // What set-up made in it.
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
/// Whether the directory holds these and nothing else. Links in subdirectories never count as
/// unchanged.
bool holds_only_home_links(const Links& links, const std::string& home);

}  // namespace ringfence
