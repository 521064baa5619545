#pragma once

#include <cstdint>
#include <string>

#include "shim/mounts/root_tree.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// A mount out of the job's reach, that holds all the mounts of a tree of its own. They go with it,
/// in one unmount.
class HiddenMounts {
 public:
  explicit HiddenMounts(const RootTree& sandbox) : sandbox_(sandbox) {}

  /// Attaches a directory's mount here. The kernel copies and layers only what is attached.
  Fallible<Fd> park(Fd mount);
  Fallible<> close();

 private:
  const RootTree& sandbox_;
  Fd mount_;  // From the first `park`.
  std::size_t parked_ = 0;
};

/// An overlay of the directory `old` whose changes go to `staging`, not yet attached. It costs the
/// same however many names `old` has. Empty if this host can have no overlay there.
Fd layer_staging_over(int old, int staging_directory, Staging& staging);

/// Gives a directory the mode, owner and times of another, as far as this user can.
void imitate(int model, int copy);

/// Shows the tree `lower` at `path` beneath `root`, with up to `size` bytes of changes in memory.
Fallible<> mount_overlay(HiddenMounts& hidden, int lower, int root, const std::string& path,
                         std::uint64_t size);

}  // namespace ringfence
