// Decides whether a stored record is still valid for a job, or --resume must run the job again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "core/support/hash_set.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// Whether the job came to a final result, which a cancelled or lost job did not.
inline bool is_finished(const Record& record) {
  return record.final && record.outcome != Outcome::cancelled && record.outcome != Outcome::lost;
}

/// What earlier runs recorded for each job. The last record for a key counts.
class History {
 public:
  struct Entry {
    std::uint64_t offset = 0;  ///< Where the last record starts in the file.
    std::uint32_t length = 0;  ///< 0 if there is no record.
    std::uint32_t attempts = 0;
    std::uint32_t retries_used = 0;
    bool finished = false;
    bool succeeded = false;
  };

  void add(const Record& record, std::uint64_t offset, std::size_t length) {
    Entry& entry = entries_[hash_text(record.key)];
    entry.offset = offset;
    entry.length = static_cast<std::uint32_t>(length);
    const bool never_began = record.outcome == Outcome::cancelled && !record.started_at;
    entry.attempts = record.attempt - (never_began && record.attempt > 0 ? 1 : 0);
    entry.finished = is_finished(record);
    entry.succeeded = record.succeeded();
    if (entry.finished) entry.retries_used = 0;
    if (!record.final) ++entry.retries_used;
  }

  Entry of(std::string_view key) const {
    const auto found = entries_.empty() ? entries_.end() : entries_.find(hash_text(key));
    return found == entries_.end() ? Entry{} : found->second;
  }

  std::size_t size() const { return entries_.size(); }
  /// The number of jobs whose last record is not a success.
  std::size_t unsuccessful() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(entries_, [](const auto& each) { return !each.second.succeeded; }));
  }

 private:
  std::unordered_map<std::uint64_t, Entry> entries_;
};

/// Why a job that has a record runs again.
enum class Rerun : std::uint8_t { unfinished, failed, other_work, limits, files, output_not_kept };

/// Returns nothing if the record is still valid. This reads the metadata of the job's files.
std::optional<Rerun> reason_to_rerun(const Record& record, const Job& job, bool reruns_failures);
/// The memory that a limit must leave the job. A short peak can escape `memory_peak_bytes`.
inline std::optional<std::uint64_t> most_memory_needed(const Record& record) {
  return std::max(record.memory_peak_bytes, record.max_rss_bytes);
}
/// Whether the limit with this key ended the job.
bool was_stopped_by(const Record& record, std::string_view key);
/// Whether the job's present limits could have led to another outcome than the recorded one.
bool limits_differ_in_effect(const Record& record, const Job& job);

}  // namespace ringfence
