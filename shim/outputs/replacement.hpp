// What an output may replace, and what it takes over from the old one.
#pragma once

#include <string>
#include <vector>

#include "core/support/fault.hpp"

namespace ringfence {

// Each file is an `O_PATH` descriptor, and `old` is -1 if there is none. A fault's message is the
// bare reason.

/// Refuses a directory that holds anything, unless a job produced it.
Fallible<> check_may_replace(int old);
/// The same once the output is made, when it must also be a directory if the old one is.
Fallible<> check_may_replace(int old, int made);
/// The files in a produced directory that someone has added or changed since, each with a slash
/// before its path.
std::vector<std::string> changed_since_produced(int old);
/// Gives an output all that it needs before it takes the old one's place.
Fallible<> prepare_to_replace(int old, int made);

}  // namespace ringfence
