#pragma once

#include <cstdint>
#include <string>

#include "shim/mounts/root_tree.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// A tmpfs that the job cannot reach. It holds the helper mounts that per-job mounts are built
/// from, such as overlay layers, so that one unmount drops them all.
class HiddenMounts {
 public:
  explicit HiddenMounts(const RootTree& sandbox) : sandbox_(sandbox) {}

  /// Attaches a directory mount here, since the kernel clones or overlays only attached mounts.
  Fallible<Fd> attach(Fd mount);
  /// Makes an empty directory here, and returns its short name within `directory()`.
  Fallible<std::string> add_directory();
  int directory() const { return mount_.get(); }
  /// Takes a mounted directory out of the job's root. Each unmount waits for the kernel's RCU, so
  /// it is moved here if `close` will unmount anything anyway.
  Fallible<> discard(const Fd& mount);
  Fallible<> close();

 private:
  const RootTree& sandbox_;
  Fd mount_;  // Created on first use.
  std::size_t directories_ = 0;
};

/// Returns a detached overlay of the directory `old`, with `staging` as its upper layer. The cost
/// does not depend on how many files `old` has. Empty if the host cannot make an overlay there.
Fd layer_staging_over(int old, int staging_directory, Staging& staging);

/// Gives `copy` the mode, owner and times of `model`, as far as this user may.
void copy_metadata(int model, int copy);

/// Shows the tree `lower` at `path` beneath `root`, with up to `size` bytes of changes in memory.
Fallible<> mount_overlay(HiddenMounts& hidden, int lower, int root, const std::string& path,
                         std::uint64_t size);

}  // namespace ringfence
