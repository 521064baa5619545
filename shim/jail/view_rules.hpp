#pragma once

#include "core/os/landlock.hpp"
#include "core/view/view.hpp"
#include "shim/mounts/sandbox_mounts.hpp"

namespace ringfence {

/// Adds the Landlock rules for a view that `mounts` shows. The mounts decide what is visible.
/// Landlock is a second defence against writes. It is the only defence for files outside the view
/// that a job can reach through one of its streams.
Fallible<> allow_mounted_view(const Ruleset& ruleset, const SandboxMounts& mounts,
                              const BaseView& base, const View& view);

/// Everything that those rules depend on, if the view has no per-job mounts. While this stays equal
/// from job to job, the ruleset is reused.
struct RulesetKey {
  static RulesetKey of(const View& view, const SandboxMounts& mounts);
  bool operator==(const RulesetKey&) const = default;

  std::uint64_t scratch_mounts = 0;
  std::vector<std::tuple<std::string, EntryKind, Access, FileIdentity>> mounts;
};

}  // namespace ringfence
