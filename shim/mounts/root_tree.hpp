// The root that a job sees in the namespace jail.
//
// The launcher lives in a small template of the system's directories, so that a new sandbox copies
// those few mounts and not all of the host's. Each sandbox moves its copies onto a tmpfs of its
// own.
#pragma once

#include "core/support/path.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/mounts/entry_mount.hpp"
#include "shim/mounts/job_proc.hpp"

namespace ringfence {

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
