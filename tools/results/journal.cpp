#include "tools/results/journal.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/kept_bytes.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "tools/io/console.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/results/record_file.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kLongLine = 1U << 20U;

constexpr std::string_view kUnprintedEnd = R"(,"printed":0})";

Record not_final(Record record) {
  record.final = false;
  return record;
}

Result<RecordFile> load(const std::string& path, History& history) {
  RecordFile file = RF_TRY(RecordFile::open(path));
  while (const auto stored = RF_TRY(file.next()))
    history.add(stored->record, stored->document.offset.value_or(0), stored->document.text.size());
  if (file.is_plain()) return file;
  return results_are_not_plain(path);
}

}  // namespace

std::size_t weight_of(const Record& record) { return 2 * sizeof record + kept_bytes(record); }

SharedPrintMark unprinted_mark_in(std::string_view text, std::uint64_t offset) {
  if (!text.ends_with(kUnprintedEnd)) return {};
  return std::make_shared<PrintMark>(PrintMark{offset + text.size() - 2});
}

Status read_history(const std::string& path, History& history) {
  if (access(path.c_str(), F_OK) == 0) RF_CHECK(load(path, history));
  return Ok{};
}

Error Journal::failure(int code) const {
  Error error = os_error(Stage::results, "write the results to", path_, code);
  if (is_regular_) error.message += "; once there is room, go on with --resume";
  return error;
}

Error results_are_not_plain(const std::string& path) {
  return bad_input(quote(path) +
                   " is no longer UTF-8 with one record a line, so it cannot be "
                   "added to; convert it with ringfence merge");
}

Result<OpenedResults> open_results_file(const std::string& path, Journal::Mode mode, int lock) {
  OpenedResults results{callers_output_at(path)};
  results.is_inherited = static_cast<bool>(results.file);
  if (!results.is_inherited) {
    auto opened = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND);
    if (!opened) return os_error(Stage::results, "write the results to", path, opened.error().code);
    results.file = std::move(*opened);
  }
  struct stat status {};
  results.is_regular = fstat(results.file.get(), &status) == 0 && S_ISREG(status.st_mode);
  if (!results.is_regular) {
    if (mode != Journal::Mode::resume) return results;
    return bad_input("cannot resume from " + quote(path) + ", which is not a regular file");
  }
  // Some network file systems have no locks. That is no reason to refuse to run.
  if (flock(results.file.get(), lock | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return bad_input(quote(path) +
                     " is locked by another ringfence that is writing it; wait for "
                     "that one, or name another file");
  }
  if (mode == Journal::Mode::create && lseek(results.file.get(), 0, SEEK_END) > 0) {
    return bad_input(quote(path) +
                     " already exists; add --resume to go on with it, or "
                     "--overwrite to replace it");
  }
  return results;
}

Status Journal::open(const std::string& path, Mode mode, History& history) {
  path_ = path;
  OpenedResults opened = RF_TRY(open_results_file(path, mode, LOCK_EX));
  file_ = std::move(opened.file);
  is_regular_ = opened.is_regular;
  if (is_regular_ && !opened.is_inherited) {
    // An append-only file cannot be opened like this. Its records get no marks, and count as
    // printed.
    marks_.reset(::open(fd_path(file_.get()).c_str(), O_RDWR | O_CLOEXEC));
    if (mode == Mode::overwrite) cut_at_ = 0;
  }
  if (mode != Mode::resume) return Ok{};
  const RecordFile stored = RF_TRY(load(path, history));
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
  if (marks_) size_ = static_cast<std::uint64_t>(lseek(marks_.get(), 0, SEEK_END));
  return worker_.start([this](std::vector<Item>& items) { return write_batch(items); },
                       std::move(wake));
}

void Journal::guard() {
  const auto real = marks_ ? real_path(path_) : std::string();
  if (!real || real->empty()) return;
  guarded_directory_.reset(::open(std::string(parent_path(*real)).c_str(), O_PATH | O_CLOEXEC));
  guarded_name_ = last_name(*real);
}

Status Journal::check_intact() {
  struct stat status {};
  if (!guarded_directory_ || fstat(file_.get(), &status) != 0) return Ok{};
  const auto lost = [&](std::string_view how) -> Error {
    return Fault{Stage::results, ESTALE,
                 "something " + std::string(how) + ' ' + quote(path_) +
                     " while the batch ran; keep the results where no job may write"};
  };
  if (std::cmp_less(status.st_size, size_)) return lost("cut short");
  if (status.st_nlink > 0) return Ok{};
  auto fresh = open_at(guarded_directory_.get(), guarded_name_, O_RDWR | O_CREAT | O_EXCL,
                       status.st_mode & ACCESSPERMS);
  if (!fresh) return lost("replaced");
  RF_CHECK(copy_range(marks_.get(), 0, static_cast<std::uint64_t>(status.st_size), fresh->get()));
  marks_ = std::move(*fresh);
  file_ = RF_TRY(open_at(AT_FDCWD, fd_path(marks_.get()), O_WRONLY | O_APPEND));
  flock(file_.get(), LOCK_EX | LOCK_NB);
  name_is_synced_ = false;
  return Ok{};
}

void Journal::append(SharedRecord record, SharedPrintMark mark) {
  const std::size_t weight = weight_of(*record);
  worker_.push({std::move(record), marks_ ? std::move(mark) : nullptr, clock_now() + hold_},
               weight);
}

Status Journal::write_due(Duration now) {
  if (held_.empty()) return Ok{};
  RF_CHECK(check_intact());
  size_ = static_cast<std::uint64_t>(marks_ ? lseek(marks_.get(), 0, SEEK_END) : 0);
  std::string lines;
  for (; !held_.empty() && (held_.front().due <= now || interrupted_); held_.pop_front()) {
    const Record& record = *held_.front().record;
    const bool is_doubtful =
        interrupted_ && hold_ > Duration::zero() && record.outcome != Outcome::cancelled;
    std::string line = is_doubtful ? to_json(not_final(record)) : to_json(record);
    if (const SharedPrintMark& mark = held_.front().mark; mark && !mark->is_printed) {
      line.replace(line.size() - 1, 1, kUnprintedEnd);
      mark->digit_at = size_ + line.size() - 2;
    }
    line += '\n';
    size_ += line.size();
    note_files_of(record);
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
  if (!lines.empty() && is_regular_ && !sync_at_) sync_at_ = now + kJournalSyncInterval;
  return Ok{};
}

Status Journal::set_printed(PrintMark& mark, Duration now) {
  mark.is_printed = true;
  unsynced_.has_stdout = true;
  if (!mark.digit_at || !marks_) return Ok{};
  if (pwrite(marks_.get(), "1", 1, static_cast<off_t>(*mark.digit_at)) != 1) return failure(errno);
  if (!sync_at_) sync_at_ = now + kJournalSyncInterval;
  return Ok{};
}

void Journal::note_files_of(const Record& record) {
  if (!is_regular_) return;
  for (const Produced& output : record.produced)
    unsynced_.output_directories.emplace(parent_path(output.path));
}

/// Starts a sync on another thread, so that a busy disk cannot keep records from being written.
Status Journal::sync_when_idle() {
  if (!sync_.is_idle() && !is_finishing_) return Ok{};
  if (const int code = sync_.wait(); code != 0) return failure(code);
  unsynced_.name = std::exchange(name_is_synced_, true) ? "" : path_;
  sync_.start(file_.get(), std::exchange(unsynced_, {}));
  sync_at_.reset();
  return Ok{};
}

Result<std::optional<Duration>> Journal::write_batch(std::vector<Item>& items) {
  for (Item& item : items) {
    if (item.record) {
      held_.push_back(std::move(item));
    } else if (item.mark) {
      RF_CHECK(set_printed(*item.mark, clock_now()));
    } else {
      is_finishing_ = true;
    }
  }
  if (is_finishing_ && !held_.empty() && !interrupted_)
    wait_for({}, held_.back().due - clock_now());
  const Duration now = clock_now();
  RF_CHECK(write_due(now));
  if (sync_at_ && (is_finishing_ || now >= *sync_at_)) RF_CHECK(sync_when_idle());
  if (const int code = is_finishing_ ? sync_.wait() : 0; code != 0) return failure(code);
  if (!held_.empty()) return std::optional(held_.front().due - now);
  return sync_at_ ? std::optional(*sync_at_ - now) : kOnlyWithItems;
}

}  // namespace ringfence
