// What becomes of a job's staged names once it has ended.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shim/filesystem/staging.hpp"

namespace ringfence {

/// Puts every output in its place, or none. Nothing may be mounted in a staging. Returns the bytes
/// of each.
Fallible<std::vector<std::uint64_t>> publish(int host_root, const Stagings& stagings,
                                             const std::vector<std::string>& outputs);

/// Call while this process still sees the job's view. A neighbour is mounted as the file that it
/// was at the start, so a write to it is lost if the host has replaced it since.
Fallible<> check_granted_writes(int host_root, const Stagings& stagings);

/// Moves the job's other new names to the folders that it was allowed to write.
Fallible<> keep_granted_names(int host_root, const Stagings& stagings);

/// The first of the names that are neither outputs nor kept, from their folder if there is
/// only one.
std::vector<std::string> list_discarded(int host_root, const Stagings& stagings);

}  // namespace ringfence
