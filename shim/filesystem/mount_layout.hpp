#pragma once

#include <map>
#include <string>
#include <vector>

#include "shim/filesystem/root_tree.hpp"
#include "shim/posix/stamp.hpp"

namespace ringfence {

/// The scratch folders and grants on top of a cell's root tree. From one job to the next it
/// changes only what differs, and whatever the last job touched.
class MountLayout {
 public:
  MountLayout(const HostTree& host, RootTree tree);

  /// True if anything changed. After an error the layout is unknown, and the cell must end.
  Fallible<bool> apply(const View& view, std::uint64_t scratch_size);
  /// Discards each scratch folder that the job changed. Call once its processes are gone.
  Fallible<> discard_touched();
  /// How many mounts it keeps for the next job.
  std::size_t size() const { return mounted_.size(); }
  const RootTree& tree() const { return tree_; }

 private:
  struct Mounted {
    ViewEntry entry;
    Fd fd;
  };
  using Nodes = std::map<std::string, Node>;
  /// A folder in scratch space that only leads to grants is a *holder*: a read-only mount of the
  /// root's folder of that name, in which the nodes beneath it are made.
  struct Scratch {
    const ViewEntry* entry = nullptr;
    std::string path;
    Fd fd;
    Fd covered;    // The root's folder beneath it.
    Nodes points;  // The nodes directly in it.
    std::map<std::string, Fd> holders;
    bool stamped = false;
    std::vector<std::pair<std::string, Stamp>> stamps;
  };

  Fallible<> discard(Scratch& scratch);
  Fallible<bool> mount_scratch(std::uint64_t size);
  Fallible<bool> unmount_stale(const View& view);
  Nodes wanted_nodes(const View& view) const;
  Fallible<bool> arrange_nodes(Nodes wanted, const View& view);
  Fallible<bool> mount_missing(const View& view);
  void stamp(Scratch& scratch, const View& view) const;

  const HostTree& host_;
  RootTree tree_;
  std::vector<Scratch> scratch_;
  std::uint64_t scratch_size_ = 0;
  Nodes nodes_;  // In the root.
  std::map<std::string, Mounted, std::less<>> mounted_;
};

}  // namespace ringfence
