#pragma once

#include <cstddef>

#include "shim/mounts/root_tree.hpp"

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

}  // namespace ringfence
