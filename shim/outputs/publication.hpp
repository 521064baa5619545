// What becomes of a job's staged names once it has ended.
#pragma once

#include <string>
#include <vector>

#include "shim/outputs/staging.hpp"

namespace ringfence {

Fault not_published(const std::string& output, const Fault& why);

/// Puts every staged output in its place, or none. Nothing may be mounted in a staging.
Fallible<> publish(int host_root, const Stagings& stagings);

/// What a job left in one staging besides its outputs, by paths from `directory`.
std::vector<std::string> discarded_in(int host_root, const std::string& directory,
                                      const Staging& staging, std::size_t most);
/// The first of the names that are no outputs, from their directory if there is only one.
std::vector<std::string> list_discarded(int host_root, const Stagings& stagings);

}  // namespace ringfence
