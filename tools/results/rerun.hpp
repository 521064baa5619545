// Whether a stored record still stands for a job.
#pragma once

#include <cstdint>
#include <optional>

#include "ringfence/record.hpp"

namespace ringfence {

/// Why a job that has a record runs again.
enum class Rerun : std::uint8_t { unfinished, failed, other_work, limits, files, output_not_kept };

/// Empty if the record stands. This looks at the job's files.
std::optional<Rerun> reason_to_rerun(const Record& record, const Job& job, bool reruns_failures);
/// Whether the job's limits could have given it another end than the record's.
bool limits_differ_in_effect(const Record& record, const Job& job);

}  // namespace ringfence
