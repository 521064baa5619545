#pragma once

#include <optional>
#include <string>

#include "ringfence/job.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// For a job that failed: one line with the option to try, if a missing grant could be the cause.
std::optional<std::string> suggest_grant(const Job& job, const Record& record);

}  // namespace ringfence
