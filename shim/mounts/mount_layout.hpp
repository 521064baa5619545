#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/support/path.hpp"
#include "shim/mounts/mount_queue.hpp"
#include "shim/mounts/scratch_directory.hpp"
#include "shim/mounts/staging.hpp"

namespace ringfence {

/// The scratch directories and grants on top of a sandbox's root tree. From one job to the next it
/// changes only what differs, and whatever the last job touched.
///
/// A directory that only leads to grants, and is the first on their way that not every job has, is
/// a *branch*: a read-only tmpfs. All the mounts in one can go in a single unmount.
class MountLayout {
 public:
  MountLayout(const HostTree& host, RootTree tree);

  /// Of a per-job mount it makes only the point. After an error the layout is
  /// unknown, and the sandbox must end.
  Fallible<> apply(const View& view, Stagings& stagings, std::uint64_t scratch_size);
  /// Empties or discards each scratch directory that the job changed. Call once its processes are
  /// gone.
  Fallible<> clean_scratch();
  /// How many descriptors it holds for the mounts that it keeps.
  std::size_t descriptors() const;
  /// Of the file that is mounted there.
  FileIdentity identity_at(const std::string& path) const { return mounted_.at(path).identity; }
  /// It changes whenever a scratch directory is replaced.
  std::uint64_t scratch_mounts() const { return scratch_mounts_; }
  const RootTree& tree() const { return tree_; }
  InputSources& input_sources() { return sources_; }

 private:
  struct Mounted {
    EntryKind kind{};
    Access access{};
    std::string source;
    FileIdentity identity;
    std::optional<std::int64_t> changed;  // Its ctime, if a change would show in that.
    Fd fd;  // Only if its point is not of our making, and so could be moved.
  };
  /// The nodes that each file system needs, by its path: the root, a scratch directory or a branch.
  using Sites = std::map<std::string, Nodes, std::less<>>;

  class Filling;

  void forget_beneath(const std::string& directory);
  Fallible<> discard(ScratchDirectory& scratch);
  Fallible<> mount_scratch(std::uint64_t size);
  static bool still_shows(const Mounted& mounted, const ViewEntry& entry, const Stagings& stagings);
  PathSet find_stale(const View& view, const Stagings& stagings) const;
  Fallible<> drop_branches(const PathSet& stale, const Sites& wanted);
  Fallible<> unmount(const PathSet& stale);
  bool needs_node(std::string_view path, const ViewEntry* above) const;
  std::string_view site_of(std::string_view node) const;
  Sites wanted_nodes(const View& view) const;
  Fallible<> arrange_nodes(Sites wanted);
  Fallible<> mount_missing(const View& view, Stagings& stagings);

  const HostTree& host_;
  RootTree tree_;
  std::vector<ScratchDirectory> scratch_;
  std::uint64_t scratch_size_ = 0;
  std::uint64_t scratch_mounts_ = 0;  // So far.
  InputSources sources_;
  Nodes root_nodes_;
  Sites branches_;
  std::map<std::string, Mounted, std::less<>> mounted_;
};

}  // namespace ringfence
