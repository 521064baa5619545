#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/support/json_reader.hpp"
#include "tools/input/batch_input.hpp"
#include "tools/pipeline/external_sort.hpp"

namespace ringfence {

/// The location of a record's text, or of an input job's id. Sorting moves only these entries.
struct IndexEntry {
  std::uint64_t key = 0;
  std::uint64_t arrival = 0;
  std::uint64_t seq = 0;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;
  std::uint32_t file = 0;
  std::uint32_t key_check = 0;  // More hash bits, so that a billion keys do not collide.
  bool is_record = false;
  bool finished = false;
  bool succeeded = false;

  bool same_job(const IndexEntry& other) const {
    return key == other.key && key_check == other.key_check;
  }
};

struct ByKey {
  bool operator()(const IndexEntry& a, const IndexEntry& b) const {
    return std::tie(a.key, a.key_check, a.arrival) < std::tie(b.key, b.key_check, b.arrival);
  }
};

struct ByPosition {
  bool operator()(const IndexEntry& a, const IndexEntry& b) const {
    return std::tie(a.seq, a.arrival) < std::tie(b.seq, b.arrival);
  }
};

/// The last record of each job in some results files, in input order. It is sorted on disk, so its
/// memory does not grow with the number of records.
class RecordIndex {
 public:
  explicit RecordIndex(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  /// Limits the index to these jobs, in their order. If used, call it before `add_records`.
  Status add_jobs(JobReader& jobs);
  /// Reads the files, and chooses the records.
  Status add_records(bool only_final);

  Status for_each(const std::function<Status(const IndexEntry&)>& visit) {
    return by_position_.for_each(visit);
  }
  /// The record on one line, or the id of a job that has none. Valid until the next call.
  Result<std::string_view> text_of(const IndexEntry& entry);

  /// The number of jobs that have records but were not given to `add_jobs`.
  std::uint64_t unlisted() const { return unlisted_; }
  /// The number of records that a later record replaced.
  std::uint64_t superseded() const { return superseded_; }
  /// One notice for each file in which lines were skipped.
  const std::vector<std::string>& damage() const { return damage_; }

 private:
  Status add_file(std::uint32_t number, bool only_final);
  Status choose();
  IndexEntry entry_for(const std::string& key, std::uint64_t seq);
  Status spool(std::string_view text, IndexEntry& entry);
  Status flush_spool();
  Result<int> descriptor_of(std::uint32_t file);

  std::vector<std::string> paths_;
  std::vector<std::string> damage_;
  ExternalSort<IndexEntry, ByKey> by_key_;
  ExternalSort<IndexEntry, ByPosition> by_position_;
  JsonReader json_;
  std::map<std::uint32_t, Fd> open_files_;
  Fd spool_;  // A temporary file for text that cannot be reread from its source, such as a pipe.
  std::string unspooled_;
  std::string text_;
  std::uint64_t spool_size_ = 0;
  std::uint64_t arrivals_ = 0;
  std::uint64_t unlisted_ = 0;
  std::uint64_t superseded_ = 0;
  bool has_jobs_ = false;
};

}  // namespace ringfence
