#include "tools/results/merger.hpp"

#include "tools/results/record_index.hpp"

namespace ringfence {

Result<std::uint64_t> merge_records(const std::vector<std::string>& paths, JobReader* jobs,
                                    const std::function<Status(const MergedJob&)>& visit) {
  RecordIndex index(paths);
  if (jobs != nullptr) RF_CHECK(index.add_jobs(*jobs));
  RF_CHECK(index.add_records(true));
  RF_CHECK(index.for_each([&](const IndexEntry& entry) -> Status {
    return visit({entry.seq, entry.is_record, entry.finished, entry.succeeded,
                  RF_TRY(index.text_of(entry))});
  }));
  return index.unlisted();
}

}  // namespace ringfence
