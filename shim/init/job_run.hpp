#pragma once

#include <memory>
#include <vector>

#include "core/os/process_tree.hpp"
#include "shim/explain/call_trap.hpp"
#include "shim/explain/hints.hpp"
#include "shim/init/proxy_link.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/limits/cgroup_job.hpp"
#include "shim/preload/preloader.hpp"

namespace ringfence {

/// What init keeps from job to job.
struct InitState {
  Host& host;
  std::uint64_t id = 0;
  SandboxSpec spec;
  Fd signals;
  std::unique_ptr<Confinement> jail;
  ProcessTree processes;
  std::optional<ProxyLink> proxy;
  std::optional<Preloader> preloader;
  JobCgroups cgroups;
  SpareStaging spare_staging;
  KnownPrograms known_programs;
  /// Reused, since its new sockets would look like a job's strays and force a garbage collection.
  std::optional<CallTrap> metadata_trap;
};

/// Takes one job from its request to its report, and leaves the sandbox as new if it can.
Report run_job(InitState& sandbox, Launch launch, std::vector<Fd> streams);

}  // namespace ringfence
