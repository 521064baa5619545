#pragma once

#include <string>
#include <vector>

#include "core/view/view.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {

/// Keeps hidden paths hidden while a job runs. A mask (an unreadable file mounted over the path) is
/// unmounted when the host replaces the file, as editors do. So dnotify sends init SIGIO for each
/// new name in a directory on the way to a hidden path. Unlike inotify, it has no per-user quota.
class MaskWatch {
 public:
  /// `masks` is the directory that `make_masks` has filled.
  static Fallible<MaskWatch> begin(const View& view, bool watches_protected, int host_root,
                                   int masks);

  /// Restores lost masks, and returns whether there were any. Call it while init sees the view.
  Fallible<bool> mask_again();

 private:
  Fallible<> watch_directories();
  Fallible<bool> restore_masks() const;

  int host_root_ = -1;
  int masks_ = -1;
  std::vector<std::string> paths_;
  PathSet directories_;  ///< On the host.
  std::vector<Fd> watched_;
};

}  // namespace ringfence
