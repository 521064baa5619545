#include "shim/outputs/undo_log.hpp"

#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/owned_directory.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/outputs/rescue.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

// A change is stored as a symlink's target, so the file system journals it with the later rename.
constexpr const char* kPending = "pending";
constexpr const char* kCommitted = "committed";
constexpr const char* kOld = "old";
constexpr std::string_view kEntryPrefix = "undo-";
/// A running job calls `note_alive` every second.
constexpr auto kHeartbeatTimeout = 3s;
/// How long to keep an entry whose directory cannot be found, say because its disk is not mounted.
constexpr auto kGiveUpAfter = 24h * 30;

/// Deeper paths sort first, so that recovery handles a directory's contents before the directory.
std::string entry_name(std::string_view kind, const std::string& path) {
  return std::string(kEntryPrefix) + std::to_string(9999 - std::ranges::count(path, '/')) +
         std::string(kind) + hash_text_wide(path);
}

/// A directory's inode number and birth time, or "" if it is missing. The device number is left
/// out, since a reboot can change it.
std::string persistent_identity(int root, const std::string& path) {
  const auto directory = open_without_links(root, path);
  struct statx status {};
  if (!directory ||
      statx(directory->get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0)
    return {};
  const bool has_birth = (status.stx_mask & STATX_BTIME) != 0;
  return std::to_string(status.stx_ino) + '.' +
         std::to_string(has_birth ? status.stx_btime.tv_nsec : 0);
}

std::optional<struct stat> status_in(int directory, const std::string& name = {}) {
  struct stat status {};
  if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0)
    return std::nullopt;
  return status;
}

std::chrono::nanoseconds written_at(int directory, const std::string& name = {}) {
  const auto status = status_in(directory, name);
  return status ? to_duration(status->st_mtim) : 0ns;
}

Fallible<> give_up() { return Fault{Stage::produce, EBUSY, "another job is making it in place"}; }

Fallible<Fd> open_parent(int root, const std::string& path) {
  return open_again(root, {.path = std::string(parent_path(path))});
}

}  // namespace

UndoEntry::~UndoEntry() { (void)undo(); }

Fallible<> UndoEntry::record(Kind kind, const PathInGrant& target) {
  std::uint64_t token = 0;
  RF_CHECK(checked(getrandom(&token, sizeof token, 0), Stage::file, "get random bytes"));
  const std::string text = join(
      std::array{std::string(1, static_cast<char>(kind)), persistent_identity(root_, target.grant),
                 std::to_string(token), std::to_string(target.grant.size()), target.path},
      " ");
  // EEXIST is fine: jobs that share a mount point may both record it.
  if (symlinkat(text.c_str(), lock_.get(), kPending) == 0 || errno == EEXIST) return Ok{};
  return os_error(Stage::file, "write in", path_);
}

std::optional<UndoEntry::Change> UndoEntry::recorded(const char* name) const {
  const auto text = read_link(lock_.get(), name);
  const auto words = text ? split_all(*text, ' ') : std::vector<std::string_view>();
  if (words.size() < 5) return std::nullopt;
  const std::string path = text->substr(text->find('/'));
  return Change{static_cast<Kind>(text->front()), path,
                path.substr(0, to_number<std::size_t>(words[3]).value_or(0)), std::string(words[1]),
                std::string(words[2])};
}

/// Directories that could hold the old output, the best first. A rename needs one on the output's
/// own mount. The job can see only the last.
std::vector<std::string> UndoEntry::places_for_old(const Change& change) const {
  const std::string name = ".ringfence-old-" + change.token;
  return {path_, join_path(parent_path(change.grant), name),
          join_path(parent_path(change.path), name)};
}

/// The directory that holds the old output, or an empty `Fd` if there is none.
Fallible<Fd> UndoEntry::directory_with_old(const Change& change) const {
  if (change.kind != Kind::replaced_output) return Fd();
  for (const std::string& place : places_for_old(change)) {
    auto directory = open_without_links(root_, place, O_DIRECTORY);
    if (!directory && !is_out_of_reach(directory.error().code)) return directory;
    if (directory && status_in(directory->get(), kOld)) return directory;
  }
  return Fd();
}

Fd UndoEntry::old_output() const {
  const auto change = has_old_ ? recorded(kPending) : std::nullopt;
  const auto directory = change ? directory_with_old(*change) : Fd();
  return Fd(directory && *directory
                ? openat(directory->get(), kOld, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                : -1);
}

Fallible<> UndoEntry::set_aside(const PathInGrant& output) {
  const Fd directory = RF_TRY(open_parent(root_, output.path));
  const std::string name(last_name(output.path));
  if (!status_in(directory.get(), name)) return record(Kind::new_output, output);
  RF_CHECK(record(Kind::replaced_output, output));
  int problem = 0;
  for (const std::string& place : places_for_old(recorded(kPending).value_or(Change()))) {
    const auto above = open_parent(root_, place);
    const std::string own(last_name(place));
    const bool is_made =
        place == path_ || (above && mkdirat(above->get(), own.c_str(), S_IRWXU) == 0);
    const auto aside = is_made ? open_without_links(root_, place, O_DIRECTORY) : Fd();
    has_old_ = aside && *aside && renameat(directory.get(), name.c_str(), aside->get(), kOld) == 0;
    if (has_old_) return Ok{};
    problem = errno;
    if (is_made && place != path_) unlinkat(above->get(), own.c_str(), AT_REMOVEDIR);
  }
  return os_error(Stage::grant, "set the old one aside", {}, problem);
}

Fallible<> UndoEntry::make_point(const PathInGrant& point) {
  const Fd directory = RF_TRY(open_parent(root_, point.path));
  const std::string name(last_name(point.path));
  if (status_in(directory.get(), name)) return Ok{};
  if (!user_may(directory.get(), W_OK | X_OK))
    return os_error(Stage::grant, "make the mount point", point.path, EACCES);
  RF_CHECK(record(Kind::mount_point, point));
  const int made = point.is_directory ? mkdirat(directory.get(), name.c_str(), 0755)
                                      : mknodat(directory.get(), name.c_str(), S_IFREG | 0644, 0);
  if (made == 0 || errno == EEXIST) return Ok{};
  return os_error(Stage::grant, "make the mount point", point.path);
}

void UndoEntry::note_alive() const { futimens(lock_.get(), nullptr); }

/// Removes a mount point, unless someone has put data in it.
void UndoEntry::remove_point(const Change& change) const {
  const auto directory = open_parent(root_, change.path);
  const std::string name(last_name(change.path));
  const auto status = directory ? status_in(directory->get(), name) : std::nullopt;
  if (status && (S_ISDIR(status->st_mode) || status->st_size == 0))
    unlinkat(directory->get(), name.c_str(), S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0);
}

bool UndoEntry::remove_new_output(int directory, const Change& change, Moment moment) {
  const std::string name(last_name(change.path));
  const auto started = written_at(lock_.get(), kPending);
  const auto last_alive = written_at(lock_.get());
  const auto tree = summarise(root_, {change.path}, started);
  const bool is_late = moment == Moment::after_crash;
  if (is_late && tree && tree->last_change > last_alive + kHeartbeatTimeout) return false;
  // After a reboot, the job may have succeeded and only its commit been lost in a power cut.
  const bool has_restarted =
      is_late && last_alive < clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
  if (moment == Moment::job_finished || has_restarted || !tree || tree->has_moved_file) {
    if (auto copies = rescue(store_, root_, {change.path}, started)) {
      rescued_ = std::move(*copies);
    } else if (const std::string suffix = ".ringfence-failed-" + change.token;
               renameat(directory, name.c_str(), directory, (name + suffix).c_str()) == 0) {
      rescued_ = {change.path + suffix};
    }
  }
  remove_tree(directory, name);
  return true;
}

Fallible<> UndoEntry::put_back(const Change& change, Moment moment) {
  const Fd aside = RF_TRY(directory_with_old(change));
  if (!aside && has_old_) return os_error(Stage::produce, "put back the old", change.path, ENOENT);
  // The old output was never moved aside, or is already back.
  if (!aside && change.kind == Kind::replaced_output) return Ok{};
  // The job may have removed the directory.
  const auto directory =
      aside ? make_directories(root_, std::string(parent_path(change.path)), ACCESSPERMS)
            : open_parent(root_, change.path);
  std::string name(last_name(change.path));
  if (directory && status_in(directory->get(), name) &&
      !remove_new_output(directory->get(), change, moment)) {
    name += ".ringfence-old";
    if (status_in(directory->get(), name)) name += '-' + change.token;
  }
  if (!aside || (directory && renameat(aside.get(), kOld, directory->get(), name.c_str()) == 0))
    return Ok{};
  Fault error = os_error(Stage::produce, "put back the old", change.path,
                         directory ? errno : directory.error().code);
  error.message +=
      "; it is kept in " + printable(path_) + ", or in a .ringfence-old directory nearby";
  return error;
}

Fallible<> UndoEntry::revert(Moment moment) {
  const auto change = recorded(kPending);
  if (!change) return Ok{};
  // In another mount namespace, or after a restart, the path may name something else.
  if (moment == Moment::after_crash &&
      persistent_identity(root_, change->grant) != change->grant_identity) {
    const bool may_hold_data = change->kind == Kind::replaced_output &&
                               clock_now(CLOCK_REALTIME) < written_at(lock_.get()) + kGiveUpAfter;
    return may_hold_data ? os_error(Stage::produce, "find", change->grant, ENOENT)
                         : Fallible<>(Ok{});
  }
  if (change->kind != Kind::mount_point) return put_back(*change, moment);
  remove_point(*change);
  return Ok{};
}

/// Deletes the record of the change, and the directories that were made to hold the old output.
void UndoEntry::clear() const {
  for (const char* name : {kPending, kCommitted}) {
    const auto change = recorded(name);
    if (!change) continue;
    if (change->kind == Kind::replaced_output) {
      remove_tree(lock_.get(), kOld);
      for (const std::string& place : places_for_old(*change)) {
        const auto above = place == path_ ? Fd() : open_parent(root_, place);
        if (!above || !*above) continue;
        const std::string own(last_name(place));
        if (name == kCommitted) remove_tree(above->get(), own);
        unlinkat(above->get(), own.c_str(), AT_REMOVEDIR);
      }
    }
    unlinkat(lock_.get(), name, 0);
  }
}

void UndoEntry::remove() {
  clear();
  unlinkat(root_, from_root(path_).c_str(), AT_REMOVEDIR);
  lock_.reset();
}

Fallible<> UndoEntry::commit() {
  RF_CHECK(checked(renameat(lock_.get(), kPending, lock_.get(), kCommitted), Stage::produce,
                   "write in", path_));
  remove();
  return Ok{};
}

Fallible<> UndoEntry::undo(bool is_finished) {
  // Another job may still need a mount point.
  const bool is_last = lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
  Fallible<> reverted =
      is_last ? revert(is_finished ? Moment::job_finished : Moment::job_failed) : Ok{};
  if (is_last && reverted) remove();
  lock_.reset();
  return reverted;
}

Fallible<UndoEntry> UndoLog::lock(const std::string& name, int operation, bool creates,
                                  const Pause& pause) const {
  const Fd log = RF_TRY(creates ? directory_.make() : directory_.open());
  while (true) {
    if (creates && mkdirat(log.get(), name.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      return os_error(Stage::file, "write in", directory_.path());
    auto entry = open_at(log.get(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!entry && (!creates || entry.error().code != ENOENT)) return entry.error();
    if (!entry) continue;
    if (flock(entry->get(), operation | LOCK_NB) != 0) {
      RF_CHECK(errno == EWOULDBLOCK ? pause() : os_error(Stage::file, "lock", directory_.path()));
    } else if (const auto named = status_in(log.get(), name), held = status_in(entry->get());
               named && held && named->st_ino == held->st_ino) {
      // If the inodes differ, the last owner removed the entry just before we locked it.
      return UndoEntry(root_, rescue_store_, join_path(directory_.path(), name), std::move(*entry));
    }
  }
}

Fallible<UndoEntry> UndoLog::lock_output(const std::string& path, const Pause& pause) const {
  while (true) {
    UndoEntry entry = RF_TRY(lock(entry_name("-output-", path), LOCK_EX, true, pause));
    if (entry.revert(UndoEntry::Moment::after_crash)) {
      entry.clear();
      entry.rescued_.clear();
      return entry;
    }
    // A dead job's entry cannot be undone now. Rename it out of the way, with its contents.
    const Fd held = std::move(entry.lock_);
    const std::string from = from_root(entry.path_);
    const std::string to = from + '-' + std::to_string(clock_now(CLOCK_REALTIME).count());
    RF_CHECK(checked(renameat(root_, from.c_str(), root_, to.c_str()), Stage::file, "write in",
                     directory_.path()));
  }
}

Fallible<> UndoLog::check_not_being_made(const std::string& path) const {
  const std::string entry = join_path(directory_.path(), entry_name("-output-", path));
  if (faccessat(root_, from_root(entry).c_str(), F_OK, AT_EACCESS) == 0)
    RF_CHECK(lock_output(path, give_up));
  return Ok{};
}

Fallible<std::optional<UndoEntry>> UndoLog::share_point(const PathInGrant& point,
                                                        const Pause& pause) const {
  const bool may_make = !point.grant.empty();
  auto entry = lock(entry_name("-point-", point.path), LOCK_SH, may_make, pause);
  if (!entry && !may_make && entry.error().stage == Stage::file) return std::optional<UndoEntry>();
  RF_CHECK(entry);
  if (may_make) RF_CHECK(entry->make_point(point));
  return std::optional(std::move(*entry));
}

void UndoLog::recover() const {
  const auto log = directory_.open();
  auto names = log ? list_open_directory(log->get()) : log.error();
  if (!names) return;
  std::ranges::sort(*names, {}, &DirectoryEntry::name);

  for (const DirectoryEntry& each : *names) {
    if (!each.name.starts_with(kEntryPrefix)) continue;
    auto entry = lock(each.name, LOCK_EX, false, give_up);
    if (entry && entry->revert(UndoEntry::Moment::after_crash)) entry->remove();
    if (entry) entry->lock_.reset();
  }
}

}  // namespace ringfence
