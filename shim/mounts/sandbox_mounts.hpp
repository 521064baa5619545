// shim/mounts makes a view real in the `namespace` jail.
//
//   root_tree        the root that a sandbox gets at its birth, with the base view on it
//   mount_plan       turns each job's view into a list of operations
//   mount_runner     carries that list out
//   sandbox_mounts   this file: holds the state that lasts from one job to the next
//
// Most mounts stay for the next job, and `still_shows` checks each before it is used again.
#pragma once

#include "shim/mounts/input_sources.hpp"
#include "shim/mounts/job_mounts.hpp"
#include "shim/mounts/mount_plan.hpp"
#include "shim/mounts/scratch_directory.hpp"

namespace ringfence {

class SandboxMounts {
 public:
  SandboxMounts(const HostTree& host, RootTree tree);
  SandboxMounts(const SandboxMounts&) = delete;
  SandboxMounts& operator=(const SandboxMounts&) = delete;

  /// Afterwards this process sees the view. After an error the state of the mounts is unknown, and
  /// the sandbox must end.
  Fallible<> show(const View& view, Stagings& stagings, std::uint64_t scratch_size);
  /// Drops the mounts that were for the last job alone.
  Fallible<> leave();
  /// Empties or discards each scratch directory that the job changed. Call it once the job's
  /// processes are gone.
  Fallible<> clean_scratch();

  const RootTree& tree() const { return tree_; }
  int job_root() const { return for_job_.root(); }
  bool has_job_mounts() const { return for_job_.has_any(); }
  /// The directory that holds the view's `given` files, which are still empty; or -1.
  int given_files() const { return given_files_.get(); }
  /// How many descriptors are open for kept mounts.
  std::size_t descriptors() const;
  /// The identity of the file that a kept mount shows.
  FileIdentity identity_at(const std::string& path) const {
    return state_.mounts.at(path).identity;
  }
  /// The open directory of a scratch entry of the base.
  int scratch_directory(const std::string& path) const;
  /// A counter that grows whenever a scratch directory is replaced.
  std::uint64_t scratch_mounts() const { return scratch_mounts_; }

 private:
  Fallible<> run(const MountOps& ops, const View& view, Stagings& stagings);
  Fallible<> show_in_kept_root(const View& view, Stagings& stagings);
  Fallible<> mount_scratch(std::uint64_t size);
  Fallible<> discard(ScratchDirectory& scratch);
  Fallible<> make_given_files(const View& view);

  const HostTree& host_;
  RootTree tree_;
  const View only_base_{.base = &host_.base};
  MountState state_;
  std::vector<ScratchDirectory> scratch_;
  std::uint64_t scratch_size_ = 0;
  std::uint64_t scratch_mounts_ = 0;
  InputSources sources_;
  JobMounts for_job_{tree_};
  Fd given_files_;
};

}  // namespace ringfence
