#include "tools/results/merger.hpp"

#include <map>

#include "core/support/json_reader.hpp"
#include "tools/cli/console.hpp"
#include "tools/cli/temporary_file.hpp"
#include "tools/pipeline/external_sort.hpp"
#include "tools/results/history.hpp"
#include "tools/results/record_file.hpp"

namespace ringfence {
namespace {

/// Where a record lies, or for a job of the input, its id. Only these are sorted.
struct IndexEntry {
  std::uint64_t key = 0;
  std::uint64_t arrival = 0;
  std::uint64_t seq = 0;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;
  std::uint32_t file = 0;
  std::uint32_t key_check = 0;  // More bits, so that no two of a billion keys collide.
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

constexpr std::uint32_t kSpool = UINT32_MAX;
constexpr std::size_t kMostOpenFiles = 256;

class Merger {
 public:
  explicit Merger(const std::vector<std::string>& paths) : paths_(paths) {}

  Status index_jobs(JobReader& jobs) {
    while (const auto input = RF_TRY(jobs.next())) {
      if (input->problem && jobs.is_finite()) return *input->problem;
      IndexEntry entry = entry_for(input->job.key, input->job.seq);
      RF_CHECK(spool(input->job.id, entry));
      RF_CHECK(by_key_.add(entry));
    }
    return Ok{};
  }

  Status index_records(std::uint32_t number) {
    RecordFile file = RF_TRY(RecordFile::open(paths_[number]));
    while (const auto stored = RF_TRY(file.next())) {
      const auto& [record, document] = *stored;
      if (!record.final) continue;
      IndexEntry entry = entry_for(record.key, record.seq);
      entry.is_record = true;
      entry.finished = is_finished(record);
      entry.succeeded = record.succeeded();
      if (document.offset && file.is_file()) {
        entry.file = number;
        entry.offset = *document.offset;
        entry.length = static_cast<std::uint32_t>(document.text.size());
      } else {
        RF_CHECK(spool(RF_TRY(json_.parse(document.text)).to_json(), entry));
      }
      RF_CHECK(by_key_.add(entry));
    }
    if (const auto damage = file.damage()) say(*damage);
    return Ok{};
  }

  /// Keeps the last entry for each key. A job of the input arrived first, and lends its position.
  Result<std::uint64_t> choose(bool only_listed_jobs) {
    std::uint64_t unlisted = 0;
    std::optional<IndexEntry> first;
    IndexEntry last;
    const auto close_group = [&]() -> Status {
      if (!first) return Ok{};
      if (!first->is_record) last.seq = first->seq;
      if (!only_listed_jobs || !first->is_record) return by_position_.add(last);
      ++unlisted;
      return Ok{};
    };
    RF_CHECK(by_key_.for_each([&](const IndexEntry& entry) -> Status {
      if (!first || !first->same_job(entry)) {
        RF_CHECK(close_group());
        first = entry;
      }
      last = entry;
      return Ok{};
    }));
    RF_CHECK(close_group());
    return unlisted;
  }

  Status emit(const std::function<Status(const MergedJob&)>& visit) {
    RF_CHECK(flush_spool());
    std::string text;
    return by_position_.for_each([&](const IndexEntry& entry) -> Status {
      text.resize(entry.length);
      RF_CHECK(read_exactly(RF_TRY(descriptor_of(entry.file)), entry.offset, text));
      return visit({entry.seq, entry.is_record, entry.finished, entry.succeeded, text});
    });
  }

 private:
  IndexEntry entry_for(const std::string& key, std::uint64_t seq) {
    return {.key = hash_text(key),
            .arrival = ++arrivals_,
            .seq = seq,
            .key_check = static_cast<std::uint32_t>(hash_text(key + '+'))};
  }

  Status spool(std::string_view text, IndexEntry& entry) {
    entry.file = kSpool;
    entry.offset = spool_size_;
    entry.length = static_cast<std::uint32_t>(text.size());
    spool_size_ += text.size();
    unspooled_ += text;
    return unspooled_.size() > (1U << 20U) ? flush_spool() : Ok{};
  }

  Status flush_spool() {
    if (unspooled_.empty()) return Ok{};
    if (!spool_) spool_ = RF_TRY(open_temporary_file());
    return write_temporary(spool_.get(), std::exchange(unspooled_, {}));
  }

  Result<int> descriptor_of(std::uint32_t file) {
    if (file == kSpool) return spool_.get();
    if (!open_files_.contains(file)) {
      if (open_files_.size() == kMostOpenFiles) open_files_.erase(std::prev(open_files_.end()));
      open_files_.emplace(file, RF_TRY(open_at(AT_FDCWD, paths_[file], O_RDONLY)));
    }
    return open_files_.at(file).get();
  }

  const std::vector<std::string>& paths_;
  ExternalSort<IndexEntry, ByKey> by_key_;
  ExternalSort<IndexEntry, ByPosition> by_position_;
  JsonReader json_;
  std::map<std::uint32_t, Fd> open_files_;
  Fd spool_;  // Text that cannot be read again from where it came.
  std::string unspooled_;
  std::uint64_t spool_size_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace

Result<std::uint64_t> merge_records(const std::vector<std::string>& paths, JobReader* jobs,
                                    const std::function<Status(const MergedJob&)>& visit) {
  Merger merger(paths);
  if (jobs != nullptr) RF_CHECK(merger.index_jobs(*jobs));
  for (std::uint32_t file = 0; file < paths.size(); ++file) RF_CHECK(merger.index_records(file));
  const std::uint64_t unlisted = RF_TRY(merger.choose(jobs != nullptr));
  RF_CHECK(merger.emit(visit));
  return unlisted;
}

}  // namespace ringfence
