// What becomes of a job's staged names once it has ended, and its mounts are gone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shim/filesystem/staging.hpp"

namespace ringfence {

/// Puts every output in its place, or none. Returns the bytes of each.
Fallible<std::vector<std::uint64_t>> publish(int host_root, const Stagings& stagings,
                                             const std::vector<std::string>& outputs);

/// Moves the job's other new names to the folders that it was allowed to write.
Fallible<> keep_granted_names(int host_root, const Stagings& stagings);

/// The first of the names that are neither outputs nor kept, from their folders.
std::vector<std::string> list_discarded(int host_root, const Stagings& stagings);

}  // namespace ringfence
