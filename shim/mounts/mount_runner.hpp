// Carries out the mount operations that mount_plan.hpp lists.
#pragma once

#include "shim/mounts/input_sources.hpp"
#include "shim/mounts/job_mounts.hpp"
#include "shim/mounts/mount_plan.hpp"

namespace ringfence {

/// All that the operations work on. Each new mount is noted in `kept` or in `for_job`.
struct MountContext {
  const HostTree& host;
  const RootTree& sandbox;
  const View& view;
  MountSupply supply;
  Stagings& stagings;
  InputSources& sources;
  MountState& kept;
  JobMounts& for_job;
};

/// This process must be rooted in `context.sandbox`.
Fallible<> run_mount_ops(const MountOps& ops, const MountContext& context);

}  // namespace ringfence
