#pragma once

#include <string>

#include "tools/input/job_source.hpp"

namespace ringfence {

/// A hash of the work that a job is: its key, and all else that its result depends on, but for
/// limits and the grants in `defaults`. Records store it, so the encoding must never change.
std::string identity_of_work(const InputJob& input, const Job& defaults,
                             const std::string& directory);

}  // namespace ringfence
