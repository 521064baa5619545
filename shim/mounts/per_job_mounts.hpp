#pragma once

#include "shim/mounts/hidden_mounts.hpp"
#include "shim/mounts/input_sources.hpp"
#include "shim/mounts/staging.hpp"

namespace ringfence {

/// The mounts that serve one job alone, and are dropped whole. Mostly they are per-job mounts: each
/// a `staging` entry with all that lies in it, on the sandbox's kept mounts. A view with its own
/// base gets a tree that is built from nothing, which can show anything.
class PerJobMounts {
 public:
  PerJobMounts(const HostTree& host, const RootTree& sandbox, InputSources& sources)
      : host_(host), sandbox_(sandbox), sources_(sources), hidden_(sandbox) {}

  /// Afterwards this process sees the view. For one with its own base, the kept tree must have
  /// no grant, since the base is copied from it. Call `leave` after an error too.
  Fallible<> build(const View& view, Stagings& stagings, std::uint64_t scratch_size);
  Fallible<> leave();

  int root() const { return root_ ? root_.get() : sandbox_.root.get(); }
  /// The directory that holds the view's `given` files, still empty; or -1.
  int given_files() const { return given_files_.get(); }

 private:
  Fallible<> enter(const View& view, Stagings& stagings, std::uint64_t scratch_size);
  Fallible<> attach(const View& view, Stagings& stagings);
  Fallible<> make_given_files(const View& view, std::uint64_t size);

  const HostTree& host_;
  const RootTree& sandbox_;
  InputSources& sources_;
  HiddenMounts hidden_;
  Fd root_;
  Fd given_files_;
  std::vector<Fd> per_job_points_;
};

}  // namespace ringfence
