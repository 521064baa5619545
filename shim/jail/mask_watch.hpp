#pragma once

#include <string>
#include <vector>

#include "core/view/view.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {

/// A mask falls off when the host replaces the file beneath it, as editors do. This has the kernel
/// send init SIGIO for each new name in a hidden path's directory. Unlike inotify, that takes no
/// quota.
class MaskWatch {
 public:
  /// `masks` is as in `MountSupply`.
  static Fallible<MaskWatch> begin(const View& view, int host_root, int masks);

  /// Call while this process sees the view. Returns whether it mounted anything.
  Fallible<bool> cover_again() const;

 private:
  int masks_ = -1;
  std::vector<std::string> paths_;
  std::vector<Fd> directories_;
};

}  // namespace ringfence
