// The file in memory through which a job's `files` go to its init, and what it collects comes back.
#pragma once

#include "core/job/launch.hpp"
#include "core/os/fd.hpp"
#include "core/record/report.hpp"

namespace ringfence {

Fallible<Fd> make_exchange(const Job& job);

/// Fills in `files` and `produced`, which a frame gives only the sizes of.
void complete_report(Report& report, const Job& job, const LaunchPlanner& planner,
                     const Fd& exchange);

}  // namespace ringfence
