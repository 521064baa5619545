// Makes the mounts of many entries in the cheapest way that each allows.
#pragma once

#include <span>

#include "shim/mounts/input_sources.hpp"

namespace ringfence {

using EntrySpan = std::span<const ViewEntry* const>;

/// The tree that the mounts go to.
class MountTarget {
 public:
  virtual ~MountTarget() = default;
  /// `copy` is the entry's mount if that is of the host's, and otherwise empty.
  virtual Fallible<> add(const ViewEntry& entry, Fd copy) = 0;
  /// For input files of one directory: that directory in the tree, with a point for each that only
  /// this process can change. Empty if it has no such points, and then they come through `add`.
  virtual Fallible<Fd> directory_for(EntrySpan inputs) = 0;
  virtual void note_bound(EntrySpan inputs) = 0;
};

/// Says which entry a fault is of.
Fault blame_entry(const ViewEntry& entry, const Fault& fault);

/// `entries` are in the order of their destinations. This process must be rooted in `sandbox`.
Fallible<> mount_all(const HostTree& host, const RootTree& sandbox, InputSources& sources,
                     const MountSupply& supply, EntrySpan entries, MountTarget& target);

}  // namespace ringfence
