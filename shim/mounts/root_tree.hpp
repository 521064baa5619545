// The root that a job sees in the namespace jail.
//
// The launcher lives in the "template", an almost empty mount namespace, so that a new sandbox does
// not copy all of the host's mounts. Each sandbox then mounts the base view on a tmpfs of its own.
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

// What a job may write in /proc. Programs write there to name threads or to set breakpoints.

enum class ProcAccess : std::uint8_t {
  read_only,
  /// Only the per-process directories. This is for a job whose user owns the machine-wide files,
  /// and so could change them or their modes without any capability.
  processes_only,
  by_mode,
};

/// Whether this process's user owns the machine-wide files in /proc, or those of a new network.
bool owns_proc();

/// Metadata snapshots of /proc itself and its symlinks, which a job that owns them could change.
struct ProcTop {
  bool is_untouched() const;

  std::vector<std::pair<std::string, MetadataSnapshot>> snapshots;
};

/// Applies `access` to the mount `proc`, which must be attached at /proc.
Fallible<ProcTop> restrict_proc(int proc, ProcAccess access);

/// Directories in the template, on which a sandbox mounts what its job must not see.
inline constexpr const char* kHiddenMountsPoint = "/hidden";
inline constexpr const char* kInputsPoint = "/inputs";
inline constexpr const char* kGeneratedPoint = "/generated";

/// Moves the launcher from the host's mounts into a new template.
/// `etc`, if it is open, is what sandboxes get in place of the host's.
Fallible<> enter_template(HostTree& host, const Fd& etc);

struct RootTree {
  /// Builds the tree and makes it this process's root. Call it in a new sandbox.
  static Fallible<RootTree> enter(HostTree& host, ProcAccess access);

  /// Covers the private files of /etc.
  Fallible<> mask(const PrivateFiles& files) const;
  bool has_open_terminals() const;

  Fd root;           ///< Read-only, as the job sees it.
  Fd whole_proc;     ///< A /proc with all processes; the job's /proc hides some.
  Fd descriptors;    ///< Init's directory `fd` in `whole_proc`.
  Fd template_root;  ///< Holds the masks. `root` covers it, so the job cannot reach it.
  Fd terminals;      ///< The directory of pseudo-terminals, if the base has one.
  PathSet fixed;     ///< The nodes that every job has.
  ProcTop proc_top;
};

}  // namespace ringfence
