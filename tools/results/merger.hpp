#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/input/batch_input.hpp"

namespace ringfence {

struct MergedJob {
  std::uint64_t seq = 0;
  bool has_record = false;
  bool finished = false;
  bool succeeded = false;
  std::string_view text;  ///< The record on one line, or the job's id if it has no record.
};

/// Visits each job once, in input order, with its last final record. Memory does not grow with the
/// number of records.
///
/// If `jobs` is not null, it decides which jobs are visited and in what order. The result is the
/// number of other jobs that have records.
Result<std::uint64_t> merge_records(const std::vector<std::string>& paths, JobReader* jobs,
                                    const std::function<Status(const MergedJob&)>& visit);

}  // namespace ringfence
