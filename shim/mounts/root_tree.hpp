// The root that a job sees in the namespace jail.
//
// The launcher lives in a small template of the system's directories, so that a new sandbox copies
// those few mounts and not all of the host's. Each sandbox moves its copies onto a tmpfs of its
// own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/os/metadata_snapshot.hpp"
#include "core/support/fault.hpp"
#include "core/support/path.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {

// What a job may write in /proc. A process names its threads there, and a debugger sets
// breakpoints.

enum class ProcAccess : std::uint8_t {
  read_only,
  /// For a job that owns the machine-wide files, and so needs no capability to change them or
  /// their modes.
  processes_only,
  by_mode,
};

/// Whether this process's user owns the machine-wide files in /proc, or a new network's.
bool owns_proc();

/// What a job owns in /proc beside its processes: the directory itself, and its symlinks.
struct ProcTop {
  bool is_untouched() const;

  std::vector<std::pair<std::string, MetadataSnapshot>> snapshots;
};

/// `proc` is mounted at /proc.
Fallible<ProcTop> restrict_proc(int proc, ProcAccess access);

/// Directories of the template's, on which a sandbox mounts what its job must not see.
inline constexpr const char* kHiddenMountsPoint = "/hidden";
inline constexpr const char* kInputsPoint = "/inputs";
inline constexpr const char* kGeneratedPoint = "/generated";

/// Moves the launcher from the host's mounts into a new template.
/// `etc`, if it is open, is mounted in place of the host's.
Fallible<> enter_template(HostTree& host, Fd etc);
/// Replaces the template's /etc, with masks for today's private files.
Fallible<> renew_template_etc(const HostTree& host);

struct RootTree {
  /// Call in a new sandbox, which is then rooted in the tree.
  static Fallible<RootTree> enter(HostTree& host, ProcAccess access);

  bool has_open_terminals() const;

  Fd root;           ///< Read-only, as the job sees it.
  Fd whole_proc;     ///< The job's own /proc hides some processes.
  Fd template_root;  ///< Lies beneath `root`, out of the job's reach, with the masks.
  Fd terminals;      ///< The directory of pseudo-terminals, if the base has one.
  PathSet fixed;     ///< The nodes that every job has.
  ProcTop proc_top;
};

}  // namespace ringfence
