#pragma once

#include "core/os/landlock.hpp"
#include "core/view/view.hpp"
#include "shim/mounts/sandbox_mounts.hpp"

namespace ringfence {

/// Landlock rules for a view that is mounted at `root`. The mounts decide what is visible. Landlock
/// is a second wall against writes, and the only one against what lies outside the tree but is
/// reachable through a stream.
Fallible<> allow_mounted_view(const Ruleset& ruleset, int root, const BaseView& base,
                              const View& view);

/// All that those rules depend on, for a view that a sandbox's kept mounts show whole.
struct RuleGrounds {
  static RuleGrounds of(const View& view, const SandboxMounts& layout);
  bool operator==(const RuleGrounds&) const = default;

  std::uint64_t scratch_mounts = 0;
  std::vector<std::tuple<std::string, EntryKind, Access, FileIdentity>> mounts;
};

}  // namespace ringfence
