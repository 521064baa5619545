#include "tools/results/journal.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include "core/support/kept_bytes.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "shim/posix/os.hpp"
#include "tools/cli/console.hpp"
#include "tools/cli/own_streams.hpp"
#include "tools/results/record_file.hpp"

namespace ringfence {
namespace {

/// A power cut loses at most this much. A killed process loses nothing that was written.
constexpr Duration kSyncInterval = std::chrono::seconds(1);

constexpr std::size_t kLongLine = 1U << 20U;

Record not_final(Record record) {
  record.final = false;
  return record;
}

Result<RecordFile> load(const std::string& path, History& history) {
  RecordFile file = RF_TRY(RecordFile::open(path));
  while (const auto stored = RF_TRY(file.next())) history.add(stored->record);
  return file;
}

/// Makes the file's name as durable as its content.
void sync_folder_of(const std::string& path) {
  const auto real = real_path(path);
  if (!real) return;
  if (const auto folder = open_at(AT_FDCWD, std::string(parent_path(*real)), O_RDONLY)) {
    fsync(folder->get());
  }
}

}  // namespace

std::size_t weight_of(const Record& record) { return 2 * sizeof record + kept_bytes(record); }

Status read_history(const std::string& path, History& history) {
  if (access(path.c_str(), F_OK) == 0) RF_CHECK(load(path, history));
  return Ok{};
}

Error Journal::failure(int code) const {
  Error error = os_error(Stage::results, "write the results to", path_, code);
  if (is_regular_) error.message += "; once there is room, go on with --resume";
  return error;
}

Status Journal::open(const std::string& path, Mode mode, History& history) {
  path_ = path;
  Fd shared = callers_output_at(path);
  const bool is_shared = static_cast<bool>(shared);
  auto opened =
      is_shared ? std::move(shared) : open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND);
  if (!opened) return failure(opened.error().code);
  file_ = std::move(*opened);
  struct stat status {};
  is_regular_ = fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode);
  if (!is_regular_) {
    if (mode != Mode::resume) return Ok{};
    return bad_input("cannot resume from " + quote(path) + ", which is not a regular file");
  }
  // Some network file systems have no locks. That is no reason to refuse to run.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return bad_input(quote(path) +
                     " is locked by another ringfence that is writing it; wait for "
                     "that one, or name another file");
  }
  if (mode == Mode::overwrite && !is_shared) cut_at_ = 0;
  if (mode == Mode::create && lseek(file_.get(), 0, SEEK_END) > 0) {
    return bad_input(quote(path) +
                     " already exists; add --resume to go on with it, or "
                     "--overwrite to replace it");
  }
  if (mode != Mode::resume) return Ok{};
  const RecordFile stored = RF_TRY(load(path, history));
  if (!stored.is_plain()) {
    return bad_input(quote(path) +
                     " is no longer UTF-8 with one record a line, so it cannot be "
                     "added to; convert it with ringfence merge");
  }
  if (const auto damage = stored.damage()) say(*damage);
  cut_at_ = stored.torn_at();
  needs_newline_ = stored.lacks_last_newline() && !cut_at_;
  return Ok{};
}

Status Journal::start(Duration hold, std::function<void()> wake) {
  hold_ = hold;
  if (cut_at_ && ftruncate(file_.get(), static_cast<off_t>(*cut_at_)) != 0) return failure(errno);
  if (cut_at_) lseek(file_.get(), 0, SEEK_END);
  if (needs_newline_ && write(file_.get(), "\n", 1) != 1) return failure(errno);
  return worker_.start([this](std::vector<Item>& items) { return write_batch(items); },
                       std::move(wake));
}

void Journal::append(SharedRecord record) {
  const std::size_t weight = weight_of(*record);
  worker_.push({std::move(record), clock_now() + hold_}, weight);
}

Status Journal::write_due(Duration now) {
  std::string lines;
  for (; !held_.empty() && (held_.front().due <= now || interrupted_); held_.pop_front()) {
    const Record& record = *held_.front().record;
    const bool is_doubtful =
        interrupted_ && hold_ > Duration::zero() && record.outcome != Outcome::cancelled;
    std::string line = (is_doubtful ? to_json(not_final(record)) : to_json(record)) + '\n';
    // A long line is not copied: there may be no memory for that.
    if (line.size() < kLongLine) {
      lines += line;
    } else {
      RF_CHECK(write_lines(std::exchange(lines, {}), now));
      RF_CHECK(write_lines(line, now));
    }
  }
  return write_lines(lines, now);
}

Status Journal::write_lines(std::string_view lines, Duration now) {
  if (auto written = write_all(file_.get(), lines); !written) return failure(written.error().code);
  if (!lines.empty() && is_regular_ && !sync_at_) sync_at_ = now + kSyncInterval;
  return Ok{};
}

Result<std::optional<Duration>> Journal::write_batch(std::vector<Item>& items) {
  const bool finishing = !items.empty() && !items.back().record;
  for (Item& item : items) {
    if (item.record) held_.push_back(std::move(item));
  }
  if (finishing && !held_.empty() && !interrupted_) wait_for({}, held_.back().due - clock_now());
  const Duration now = clock_now();
  RF_CHECK(write_due(now));
  if (sync_at_ && (finishing || now >= *sync_at_)) {
    if (fdatasync(file_.get()) != 0 && errno != EINVAL) return failure(errno);
    if (!std::exchange(name_is_synced_, true)) sync_folder_of(path_);
    sync_at_.reset();
  }
  if (!held_.empty()) return std::optional(held_.front().due - now);
  return sync_at_ ? std::optional(*sync_at_ - now) : kOnlyWithItems;
}

}  // namespace ringfence
