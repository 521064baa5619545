#pragma once

#include "shim/mounts/input_sources.hpp"
#include "shim/mounts/staging.hpp"
#include "shim/mounts/workshop.hpp"

namespace ringfence {

/// The mounts that serve one job alone, and are dropped whole. Mostly they are *grafts*: each a
/// `staging` entry with all that lies in it, on the cell's lasting mounts. A view with its own base
/// gets a tree that is built from nothing, which can show anything.
class OwnTree {
 public:
  OwnTree(const HostTree& host, const RootTree& cell, InputSources& sources)
      : host_(host), cell_(cell), sources_(sources), workshop_(cell) {}

  /// Afterwards this process sees the view. For one with its own base, the lasting tree must have
  /// no grant, since the base is copied from it. Call `leave` after an error too.
  Fallible<> build(const View& view, Stagings& stagings, std::uint64_t scratch_size);
  Fallible<> leave();

  int root() const { return root_ ? root_.get() : cell_.root.get(); }
  /// The folder that holds the view's `given` files, still empty; or -1.
  int given_files() const { return given_files_.get(); }

 private:
  Fallible<> enter(const View& view, Stagings& stagings, std::uint64_t scratch_size);
  Fallible<> graft(const View& view, Stagings& stagings);
  Fallible<> make_given_files(const View& view, std::uint64_t size);

  const HostTree& host_;
  const RootTree& cell_;
  InputSources& sources_;
  Workshop workshop_;
  Fd root_;
  Fd given_files_;
  std::vector<Fd> grafts_;
};

}  // namespace ringfence
