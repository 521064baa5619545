// The exchange file is a memfd that carries a job's `files` to init, and its `collect` files back.
#pragma once

#include "core/job/launch.hpp"
#include "core/os/fd.hpp"
#include "core/record/report.hpp"

namespace ringfence {

Fallible<Fd> make_exchange(const Job& job);

/// Fills in the report's `files` and `produced`, for which init's frame has only the sizes.
void complete_report(Report& report, const Job& job, const LaunchPlanner& planner,
                     const Fd& exchange);

}  // namespace ringfence
