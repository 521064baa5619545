#include "tools/serve/server_journal.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "tools/io/console.hpp"
#include "tools/io/temporary_file.hpp"
#include "tools/results/record_file.hpp"

namespace ringfence {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(100);
constexpr std::size_t kWriteSize = 256U << 10U;

/// Keeps the other servers that append to the file from writing meanwhile, so that half a line can
/// be cut off again. Anyone who can read the file could hold this lock, so the wait is bounded.
class AppendLock {
 public:
  explicit AppendLock(int file) : file_(file) {
    constexpr int kMostTries = 1000;
    for (int tries = 0; tries < kMostTries && !set(F_WRLCK) && errno == EAGAIN; ++tries)
      wait_for({}, std::chrono::milliseconds(1));
  }
  AppendLock(const AppendLock&) = delete;
  AppendLock& operator=(const AppendLock&) = delete;
  ~AppendLock() { set(F_UNLCK); }

 private:
  bool set(short type) const {
    struct flock range {};
    range.l_type = type;
    range.l_len = 1;
    return fcntl(file_, F_OFD_SETLK, &range) == 0;
  }

  int file_;
};

/// What follows the last newline.
Result<std::string> unended_line(int file, std::size_t size) {
  for (std::size_t length = 1;; length *= 64) {
    std::string end(std::min(length, size), '\0');
    RF_CHECK(read_exactly(file, size - end.size(), end));
    const std::size_t start = end.rfind('\n') + 1;
    if (start > 0 || end.size() == size) return end.erase(0, start);
  }
}

/// Only the first record is read, so that a server starts at once however long its journal is.
Status check_is_results(const std::string& path) {
  RecordFile file = RF_TRY(RecordFile::open(path));
  RF_CHECK(file.next());
  return file.is_plain() ? Status(Ok{}) : results_are_not_plain(path);
}

}  // namespace

Error ServerJournal::failure(int code) const {
  return os_error(Stage::results, "write the results to", path_, code);
}

Status ServerJournal::open(const std::string& path, Journal::Mode mode, bool is_shared) {
  if (is_shared && is_special_file(path)) mode = Journal::Mode::create;
  results_ = RF_TRY(open_results_file(path, mode, is_shared ? LOCK_SH : LOCK_EX));
  is_ours_ = results_.is_regular && !results_.is_inherited;
  path_ = is_ours_ ? RF_TRY(real_path(path)) : path;
  empties_ = is_ours_ && mode == Journal::Mode::overwrite;
  unsynced_.name = path_;
  return mode == Journal::Mode::resume ? check_is_results(path) : Ok{};
}

Status ServerJournal::start(std::function<void(const std::string&)> log,
                            std::function<void()> wake) {
  log_ = std::move(log);
  wake_ = wake;
  if (empties_ && ftruncate(results_.file.get(), 0) != 0) return failure(errno);
  // A batch or an unrelated server still cannot lock the file, and our successor can.
  if (results_.is_regular) flock(results_.file.get(), LOCK_SH | LOCK_NB);
  return worker_.start([this](std::vector<Item>& items) { return handle(items); }, std::move(wake));
}

void ServerJournal::append(SharedRecord record) {
  ++unsaved_;
  const std::size_t weight = weight_of(*record);
  worker_.push({std::move(record)}, weight);
}

std::optional<Error> ServerJournal::fault() {
  const std::scoped_lock lock(mutex_);
  return fault_;
}

Result<std::optional<Duration>> ServerJournal::handle(std::vector<Item>& items) {
  bool finishes = false;
  for (const Item& item : items) {
    finishes |= item.finishes;
    must_reopen_ |= item.reopens && is_ours_;
    if (!item.record) continue;
    lines_.emplace_back(to_json(*item.record)).push_back('\n');
    for (const Produced& output : item.record->produced)
      unsynced_.output_directories.emplace(parent_path(output.path));
  }
  Status saved = save();
  if (saved) saved = sync(finishes);
  if (finishes && !saved) return lines_.empty() ? saved.error() : save_elsewhere(saved.error());
  if (finishes && sync_failure_) return *sync_failure_;
  set_fault(saved);
  if (!saved) return std::optional(kRetryInterval);
  return sync_at_ ? std::optional(std::max(*sync_at_ - clock_now(), kRetryInterval))
                  : kOnlyWithItems;
}

Status ServerJournal::save() {
  if (must_reopen_ || (!lines_.empty() && has_lost_its_name())) RF_CHECK(open_again());
  if (lines_.empty()) return Ok{};
  std::optional<AppendLock> lock;
  if (is_ours_) lock.emplace(results_.file.get());
  if (results_.is_regular) RF_CHECK(end_last_line());
  while (!lines_.empty()) RF_CHECK(write_some());
  return Ok{};
}

/// A server that is draining gets no signal when the file is rotated, and must not go on writing
/// to one that is about to be compressed or deleted.
bool ServerJournal::has_lost_its_name() const {
  struct stat status {};
  if (!is_ours_ || fstat(results_.file.get(), &status) != 0) return false;
  const auto named = identity_of(path_);
  return named ? named != identity_in(status) : status.st_nlink == 0;
}

/// It follows no symlink, since a job that may write the directory could have put one there.
Status ServerJournal::open_again() {
  must_reopen_ = true;
  (void)sync(true);
  struct stat status {};
  fstat(results_.file.get(), &status);
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  const auto directory = open_without_links(root.get(), std::string(parent_path(path_)));
  if (!directory) return failure(directory.error().code);
  auto file = open_at(directory->get(), std::string(last_name(path_)),
                      O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK,
                      status.st_mode & ACCESSPERMS);
  if (!file) return failure(file.error().code);
  if (fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return failure(EINVAL);
  if (flock(file->get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) return failure(EBUSY);
  results_.file = std::move(*file);
  size_ = -1;
  must_reopen_ = false;
  unsynced_.name = path_;
  log_("reopened the results file " + quote(path_));
  return Ok{};
}

/// A crash, of this server or another, may have left the last line unfinished.
Status ServerJournal::end_last_line() {
  const int file = results_.file.get();
  const off_t size = lseek(file, 0, SEEK_END);
  if (size <= 0 || size == size_) return Ok{};
  const auto reader = open_at(AT_FDCWD, fd_path(file), O_RDONLY);
  if (!reader) return reader.error().code == EACCES ? Status(Ok{}) : failure(reader.error().code);
  const std::string line = RF_TRY(unended_line(reader->get(), static_cast<std::size_t>(size)));
  if (line.empty()) return Ok{};
  if (is_ours_ && is_torn_record(line) && ftruncate(file, size - std::ssize(line)) == 0) {
    log_("removed a record that was cut short from the end of " + quote(path_));
    return Ok{};
  }
  return write(file, "\n", 1) == 1 ? Status(Ok{}) : failure(errno);
}

/// After a failure the file ends in a whole line, and the other lines are still in `lines_`.
Status ServerJournal::write_some() {
  const int file = results_.file.get();
  std::string joined;
  for (auto line = lines_.begin();
       line != lines_.end() && joined.size() + line->size() <= kWriteSize; ++line)
    joined += *line;
  const std::string_view bytes = joined.empty() ? lines_.front() : joined;
  const off_t start = lseek(file, 0, SEEK_END);
  const auto written = write_all(file, bytes);
  size_ = lseek(file, 0, SEEK_END);
  std::size_t count =
      written ? bytes.size()
              : static_cast<std::size_t>(std::clamp<off_t>(size_ - start, 0, std::ssize(bytes)));
  for (; !lines_.empty() && lines_.front().size() <= count; --unsaved_) {
    count -= lines_.front().size();
    lines_.pop_front();
    if (results_.is_regular && !sync_at_) sync_at_ = clock_now() + kJournalSyncInterval;
  }
  if (written) return Ok{};
  if (count > 0 && is_ours_) (void)!ftruncate(file, size_ - static_cast<off_t>(count));
  size_ = -1;
  return failure(written.error().code);
}

/// Syncs on another thread, so that a busy disk cannot keep records from being written. After a
/// failure it waits for each sync, since only one that succeeds shows that the fault has passed.
Status ServerJournal::sync(bool waits) {
  waits |= fault_.has_value();
  int code = waits || sync_.is_idle() ? sync_.wait() : 0;
  if ((sync_at_ || code != 0) && (waits || (sync_.is_idle() && sync_at_ <= clock_now()))) {
    sync_.start(results_.file.get(), std::exchange(unsynced_, {}));
    sync_at_.reset();
    if (waits && fault_) code = 0;
    if (const int again = waits ? sync_.wait() : 0; again != 0) code = again;
  }
  if (code == 0) return Ok{};
  // Linux reports a lost write only once, so a later sync that succeeds does not bring it back.
  sync_failure_ = failure(code);
  sync_failure_->message += "; some records may not have reached the disk";
  return failure(code);
}

void ServerJournal::set_fault(const Status& saved) {
  if (fault_.has_value() != static_cast<bool>(saved)) return;
  {
    const std::scoped_lock lock(mutex_);
    fault_ = saved ? std::nullopt : std::optional(saved.error());
  }
  log_(saved ? "the results file " + quote(path_) +
                   " can be written again, so jobs are accepted again"
             : saved.error().message +
                   "; new jobs are refused, and records wait in memory, until it can be written");
  wake_();
}

Error ServerJournal::save_elsewhere(const Error& why) {
  Error error = why;
  std::string name =
      environment_variable("TMPDIR").value_or("/var/tmp") + "/ringfence-results-XXXXXX";
  const Fd file(mkostemp(name.data(), O_CLOEXEC));
  const bool is_saved = file && std::ranges::all_of(lines_, [&](const std::string& line) {
                          return static_cast<bool>(write_all(file.get(), line));
                        });
  error.message +=
      is_saved ? "; " + name + " holds the last " + counted(lines_.size(), "record") + " instead"
               : "; the last " + counted(lines_.size(), "record") + " could not be saved anywhere";
  return error;
}

}  // namespace ringfence
