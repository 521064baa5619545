#pragma once

#include <map>

#include "core/os/fd.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// Keeps `ringfence layer` from deleting a version while a job sees any of its directories, whether
/// as a layer, a root, a mount or a grant.
class LayersInUse {
 public:
  /// `root` is the host's. The sandbox is blamed if a layer was replaced since `view` was planned,
  /// so that the job is planned again.
  static Fallible<LayersInUse> mark(int root, const View& view);

 private:
  Fallible<> add(int root, const FoundFile& directory);

  std::map<FileIdentity, Fd> tops_;
};

}  // namespace ringfence
