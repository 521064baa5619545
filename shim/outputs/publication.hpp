// Moves a finished job's staged outputs to the host, and lists the other files that it left.
#pragma once

#include <string>
#include <vector>

#include "shim/outputs/staging.hpp"

namespace ringfence {

Fault not_published(const std::string& output, const Fault& why);

/// Publishes all of `chosen` that are staged, or none. Nothing may be mounted in a staging
/// directory.
Fallible<> publish(int host_root, const Stagings& stagings, const PathSet& chosen);

/// What a job left in one staging directory besides its outputs, as paths relative to `directory`.
std::vector<std::string> discarded_in(int host_root, const std::string& directory,
                                      const Staging& staging, std::size_t most);
/// The first 20 such paths of all staging directories. They are absolute if there are several.
std::vector<std::string> list_discarded(int host_root, const Stagings& stagings);

}  // namespace ringfence
