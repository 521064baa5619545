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
  std::string_view text;  ///< Its record, on one line; or its id, if it has none.
};

/// Visits each job once, in input order, with its last final record. Memory does not grow with the
/// number of records.
///
/// With `jobs`, these are the jobs and their order; the count of records that match none of them
/// is returned.
Result<std::uint64_t> merge_records(const std::vector<std::string>& paths, JobReader* jobs,
                                    const std::function<Status(const MergedJob&)>& visit);

}  // namespace ringfence
