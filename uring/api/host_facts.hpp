// What the host has that jobs can ask for.
#pragma once

#include <vector>

#include "core/schedule/inventory.hpp"
#include "core/support/path.hpp"
#include "core/wire/requests.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Asks the host's name services, which the shim and its jobs cannot reach.
Account own_account();

/// Each of its CPUs is a core of its own, since learning better takes several files a CPU.
HostResources host_resources_for(const Options& options);
/// The same CPUs, with their cores and nodes.
std::vector<Cpu> with_topology(std::vector<Cpu> cpus);
/// The items that are paths of devices.
PathSet devices_among(const ResourceItems& resources);

}  // namespace ringfence
