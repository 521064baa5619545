#pragma once

#include <map>

#include "core/os/fd.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// Opens a directory of the host. If it was replaced since the job's view was planned, the sandbox
/// is blamed, so that the job is planned again.
Fallible<Fd> open_as_planned(int root, const FoundFile& directory);

/// Keeps `ringfence layer` from deleting a version while a job sees any of its directories, whether
/// as a layer, a root, a mount or a grant.
class LayersInUse {
 public:
  /// `root` is the host's. Fails as `open_as_planned` does.
  static Fallible<LayersInUse> mark(int root, const View& view);

 private:
  Fallible<> add(int root, const FoundFile& directory);

  std::map<FileIdentity, Fd> tops_;
};

}  // namespace ringfence
