// Reads facts about the host: the user's account, and the CPUs and devices that jobs can ask for.
#pragma once

#include <vector>

#include "core/schedule/inventory.hpp"
#include "core/support/path.hpp"
#include "core/wire/requests.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Looks up the user and group through NSS, which the shim and its jobs cannot reach.
Account own_account();

/// Treats each CPU as a core of its own, since the real topology costs several file reads per CPU.
HostResources host_resources_for(const Options& options);
/// Fills in each CPU's core and NUMA node from sysfs.
std::vector<Cpu> with_topology(std::vector<Cpu> cpus);
/// The resource items that are paths of devices.
PathSet devices_among(const ResourceItems& resources);

}  // namespace ringfence
