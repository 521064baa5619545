// Turns a view into a list of mount operations. It makes no system call: `MountRunner` does those.
//
// A sandbox keeps its mounts from one job to the next, so the list holds only what differs. If the
// last job read /src/a and /src/b, and this one reads /src/a and /src/c, the list is:
//
//   unmount /src/b, unseal /src, remove_node /src/b, make_node /src/c, seal /src, mount /src/c
//
// Here /src is a skeleton directory: a read-only tmpfs that only holds mount points. On the path to
// a grant, the first directory that the base view lacks becomes a skeleton directory, so that a
// single unmount can drop all the mounts in it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "shim/mounts/entry_mount.hpp"

namespace ringfence {

/// A mount that was made for an earlier job.
struct KeptMount {
  EntryKind kind{};
  Access access{};
  std::string source;
  FileIdentity identity;
  std::optional<std::int64_t> changed;  ///< The source's ctime, unless too recent to rely on.
  Fd fd;  ///< Open only if init did not make the mount point, so that others could move it.
};

/// What a sandbox's root holds between jobs.
struct MountState {
  /// Call after an unmount has removed everything beneath `directory`.
  void forget_beneath(const std::string& directory);

  PathSet fixed;  ///< The mount points, symlinks and directories that every job has.
  Nodes nodes;    ///< The nodes that were added for jobs.
  PathSet skeletons;
  std::map<std::string, KeptMount, std::less<>> mounts;
};

struct MountOp {
  enum class Kind : std::uint8_t {
    unmount,       ///< Detaches the mount at `path` and all beneath it.
    add_skeleton,  ///< Mounts an empty tmpfs at `path`.
    unseal,        ///< Makes the root or the skeleton directory at `path` writable.
    seal,          ///< Makes the root or the skeleton directory at `path` read-only again.
    make_node,
    remove_node,
    mount,  ///< Mounts `entry`. A missing mount point is made for this job only.
    // The effects of the next three last for one job only.
    add_node,   ///< As `make_node`, but within a mount, where the node may be there already.
    new_root,   ///< The operations after this one work on an empty root.
    copy_base,  ///< Copies the sandbox's mount at `path` to the new root.
  };
  Kind kind{};
  std::string path;
  Node node;
  const ViewEntry* entry = nullptr;
  bool has_own_point = false;   ///< For `mount`: its point is one of `MountState::nodes`.
  bool is_for_one_job = false;  ///< For `mount`: detach it and all in it after the job.
  Fd held;                      ///< For `unmount`: as in `KeptMount::fd`.
};
using MountOps = std::vector<MountOp>;

/// Whether a kept mount still shows what the entry at its path asks for.
using StillShows = std::function<bool(const KeptMount&, const ViewEntry&)>;

/// The operations that make a sandbox's root show `view`. It updates `state` as if they were done,
/// except for the new mounts, which the runner adds.
MountOps plan_mounts(const View& view, MountState& state, const StillShows& still_shows);

/// Whether it is cheaper, or necessary, to build a new root for this job and drop it afterwards.
bool needs_own_root(const View& view);
MountOps plan_own_root(const View& view);

}  // namespace ringfence
