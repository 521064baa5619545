#pragma once

#include <cstddef>

#include "shim/mounts/root_tree.hpp"

namespace ringfence {

/// A mount out of the job's reach, that holds all the mounts of a tree of its own. They go with it,
/// in one unmount.
class Workshop {
 public:
  explicit Workshop(const RootTree& cell) : cell_(cell) {}

  /// Attaches a folder's mount here. The kernel copies and layers only what is attached.
  Fallible<Fd> park(Fd mount);
  Fallible<> close();

 private:
  const RootTree& cell_;
  Fd mount_;  // From the first `park`.
  std::size_t parked_ = 0;
};

}  // namespace ringfence
