#include "tools/results/record_index.hpp"

#include "tools/io/console.hpp"
#include "tools/io/temporary_file.hpp"
#include "tools/results/record_file.hpp"
#include "tools/results/rerun.hpp"

namespace ringfence {

constexpr std::uint32_t kSpool = UINT32_MAX;
constexpr std::size_t kMostOpenFiles = 256;

Status RecordIndex::add_jobs(JobReader& jobs) {
  has_jobs_ = true;
  while (const auto input = RF_TRY(jobs.next())) {
    if (input->has_bad_input() && jobs.is_finite()) return *input->problem;
    IndexEntry entry = entry_for(input->job.key, input->job.seq);
    RF_CHECK(spool(input->job.id, entry));
    RF_CHECK(by_key_.add(entry));
  }
  return Ok{};
}

Status RecordIndex::add_records(bool only_final) {
  for (std::uint32_t file = 0; file < paths_.size(); ++file) RF_CHECK(add_file(file, only_final));
  RF_CHECK(flush_spool());
  return choose();
}

Status RecordIndex::add_file(std::uint32_t number, bool only_final) {
  RecordFile file = RF_TRY(RecordFile::open(paths_[number]));
  while (const auto stored = RF_TRY(file.next())) {
    const auto& [record, document] = *stored;
    if (only_final && !record.final) continue;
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
  if (const auto damage = file.damage()) say(damage_.emplace_back(*damage));
  return Ok{};
}

/// Keeps the last entry for each key. If `add_jobs` added that job, its position is used.
Status RecordIndex::choose() {
  std::optional<IndexEntry> first;
  IndexEntry last;
  const auto close_group = [&]() -> Status {
    if (!first) return Ok{};
    if (!first->is_record) last.seq = first->seq;
    if (!has_jobs_ || !first->is_record) return by_position_.add(last);
    ++unlisted_;
    return Ok{};
  };
  RF_CHECK(by_key_.for_each([&](const IndexEntry& entry) -> Status {
    if (!first || !first->same_job(entry)) {
      RF_CHECK(close_group());
      first = entry;
    }
    if (last.is_record && last.same_job(entry)) ++superseded_;
    last = entry;
    return Ok{};
  }));
  RF_CHECK(close_group());
  by_key_ = decltype(by_key_)();
  return Ok{};
}

Result<std::string_view> RecordIndex::text_of(const IndexEntry& entry) {
  text_.resize(entry.length);
  RF_CHECK(read_exactly(RF_TRY(descriptor_of(entry.file)), entry.offset, text_));
  return std::string_view(text_);
}

IndexEntry RecordIndex::entry_for(const std::string& key, std::uint64_t seq) {
  return {.key = hash_text(key),
          .arrival = ++arrivals_,
          .seq = seq,
          .key_check = static_cast<std::uint32_t>(hash_text(key + '+'))};
}

Status RecordIndex::spool(std::string_view text, IndexEntry& entry) {
  entry.file = kSpool;
  entry.offset = spool_size_;
  entry.length = static_cast<std::uint32_t>(text.size());
  spool_size_ += text.size();
  unspooled_ += text;
  return unspooled_.size() > (1U << 20U) ? flush_spool() : Ok{};
}

Status RecordIndex::flush_spool() {
  if (unspooled_.empty()) return Ok{};
  if (!spool_) spool_ = RF_TRY(open_temporary_file());
  return write_temporary(spool_.get(), std::exchange(unspooled_, {}));
}

Result<int> RecordIndex::descriptor_of(std::uint32_t file) {
  if (file == kSpool) return spool_.get();
  if (!open_files_.contains(file)) {
    if (open_files_.size() == kMostOpenFiles) open_files_.erase(std::prev(open_files_.end()));
    open_files_.emplace(file, RF_TRY(open_at(AT_FDCWD, paths_[file], O_RDONLY)));
  }
  return open_files_.at(file).get();
}

}  // namespace ringfence
