#pragma once

#include "shim/filesystem/staging.hpp"
#include "shim/filesystem/workshop.hpp"

namespace ringfence {

/// A tree of mounts for one job, which is built from nothing and dropped whole. It can show any
/// view, and holds no descriptor for each mount.
class OwnTree {
 public:
  /// The cell's lasting tree must have no grant, since the base is copied from it.
  static Fallible<OwnTree> open(const RootTree& cell);

  /// Makes it this process's root. Call `leave` after an error too.
  Fallible<> enter(const HostTree& host, const View& view, Stagings& stagings,
                   std::uint64_t scratch_size);
  Fallible<> leave();

  int root() const { return root_.get(); }
  /// The folder that holds the view's `given` files, still empty; or -1.
  int given_files() const { return given_files_.get(); }

 private:
  OwnTree(const RootTree& cell, Workshop workshop) : cell_(&cell), workshop_(std::move(workshop)) {}

  Fallible<> make_given_files(const View& view, std::uint64_t size);

  const RootTree* cell_;
  Workshop workshop_;
  Fd root_;
  Fd given_files_;
};

}  // namespace ringfence
