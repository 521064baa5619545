// The tables of a report that is not a study.
#pragma once

#include "tools/report/results.hpp"
#include "tools/report/table.hpp"

namespace ringfence {

/// A row for each group, or one for all the jobs if they are not grouped.
Table groups_table(const Results& results, const ResultsSummary& summary);
/// A row for each job, with its extracted values.
Result<Table> extracted_table(Results& results, const ResultsSummary& summary);

}  // namespace ringfence
