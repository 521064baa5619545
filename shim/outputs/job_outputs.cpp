#include "shim/outputs/job_outputs.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/outputs/output_check.hpp"
#include "shim/outputs/publication.hpp"
#include "shim/outputs/replacement.hpp"
#include "shim/outputs/rescue.hpp"

namespace ringfence {
namespace {

/// Fails if the disk is nearly full, since a job that ignores a failed write exits 0 with half a
/// file. "Nearly", because a write can fail while a few blocks are still free.
Fallible<> check_room(int directory) {
  constexpr std::uint64_t kNextToNothing = 2U << 20U;
  struct statvfs disk {};
  if (fstatvfs(directory, &disk) != 0 || disk.f_blocks == 0 ||
      disk.f_bavail * disk.f_frsize >
          std::min<std::uint64_t>(kNextToNothing, disk.f_blocks * disk.f_frsize / 64)) {
    return Ok{};
  }
  return Fault{Stage::produce, ENOSPC, "its disk is full, so it may not be whole; free some space"};
}

Fault cannot_produce(const std::string& output, const Fault& why) {
  return {Stage::grant, why.code, "cannot produce " + quote(output) + ": " + why.message};
}

}  // namespace

JobOutputs::~JobOutputs() {
  if (!stagings_.empty()) spare_.keep(std::move(stagings_.begin()->second));
  if (mount_points_.empty()) return;
  // Init's own namespace may still have mounts on these points, so remove them from the host's.
  const auto visit = host_.visit();
  while (!mount_points_.empty()) mount_points_.pop_back();
}

Fallible<> JobOutputs::prepare(StagingPlaces& places, bool replaces_directories,
                               const Pause& pause) {
  replaces_directories_ = replaces_directories;
  // Every job locks its outputs in sorted order, so that no two jobs can deadlock.
  PathSet to_lock;
  for (const PathInGrant& output : view_.outputs_in_place) to_lock.insert(output.path);
  for (const std::string& output : to_lock) {
    auto entry = log_.lock_output(output, pause);
    if (!entry) return cannot_produce(output, entry.error());
    in_place_.emplace(output, std::move(*entry));
  }
  for (const std::string& output : view_.outputs) {
    if (const auto fits = check_output_path(host_, output, replaces_directories); !fits)
      return cannot_produce(output, fits.error());
  }
  for (const PathInGrant& point : view_.mount_points) {
    if (auto entry = RF_TRY(log_.share_point(point, pause)))
      mount_points_.push_back(std::move(*entry));
  }
  stagings_ = RF_TRY(make_stagings(host_, places, spare_, view_));
  return Ok{};
}

Fallible<> JobOutputs::set_old_ones_aside() {
  for (const PathInGrant& output : view_.outputs_in_place) {
    if (const auto moved = in_place_.at(output.path).set_aside(output); !moved)
      return cannot_produce(output.path, moved.error());
  }
  return Ok{};
}

void JobOutputs::note_alive() const {
  for (const auto& [path, entry] : in_place_) entry.note_alive();
}

Fallible<> JobOutputs::save(int root, const std::vector<std::string>& paths,
                            std::chrono::nanoseconds started) {
  if (paths.empty()) return Ok{};
  const auto copies = RF_TRY(rescue(rescue_store_, root, paths, started));
  std::ranges::copy(copies, std::back_inserter(rescued_));
  return Ok{};
}

void JobOutputs::rescue_discarded(std::chrono::nanoseconds started) {
  for (const auto& [directory, staging] : stagings_) {
    std::vector<std::string> moved;
    for (const std::string& name : discarded_in(host_.root.get(), directory, staging, SIZE_MAX)) {
      const auto summary = summarise(staging.fresh.get(), {'/' + name}, started);
      if (summary && summary->has_moved_file) moved.push_back('/' + name);
    }
    // A start time of 0 marks the copies as "made", so the store may evict them for moved files.
    (void)save(staging.fresh.get(), moved, {});
  }
}

Fallible<> JobOutputs::rescue_unpublished(bool is_finished, std::chrono::nanoseconds started) {
  Fallible<> result = Ok{};
  for (const auto& [directory, staging] : stagings_) {
    for (const std::string& name : staging.outputs) {
      struct stat status {};
      if (staging.made_by_init.contains(name) ||
          fstatat(staging.fresh.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
          !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        continue;
      const auto summary = summarise(staging.fresh.get(), {'/' + name}, started);
      if (!summary || !(is_finished || summary->has_moved_file)) continue;
      auto saved = save(staging.fresh.get(), {'/' + name}, {});
      if (!saved && summary->has_moved_file) result = std::move(saved);
    }
  }
  return result;
}

Fallible<std::uint64_t> JobOutputs::make_ready(const std::string& output,
                                               const FilesBeingWritten& cut_short,
                                               FilesSnapshot& snapshot) {
  const std::string name(last_name(output));
  const std::string directory(parent_path(output));
  const auto found = stagings_.find(directory);
  const Staging* staging = found == stagings_.end() ? nullptr : &found->second;
  const Fd target = RF_TRY(open_again(host_.root.get(), {.path = directory}));
  const int made_in = staging != nullptr ? staging->fresh.get() : target.get();
  RF_CHECK(check_room(made_in));
  if (staging != nullptr) RF_CHECK(log_.check_not_being_made(output));
  if (staging != nullptr && staging->was_opened()) {
    return Fault{Stage::produce, ESTALE,
                 "something opened its staging while the job ran, and may have changed it; keep "
                 "other jobs from writing its directory"};
  }

  constexpr int kItself = O_PATH | O_NOFOLLOW | O_CLOEXEC;
  const auto made = open_at(made_in, name, kItself);
  if (!made && made.error().code != ENOENT) return made.error();
  if (!made || (staging != nullptr && staging->made_by_init.contains(name)))
    return Fault{Stage::produce, ENOENT, "the job did not make it"};
  const std::uint64_t bytes = RF_TRY(
      check_output({made->get(), output, staging != nullptr && staging->is_layered}, cut_short));
  const Fd old = staging != nullptr ? Fd(openat(target.get(), name.c_str(), kItself))
                                    : in_place_.at(output).old_output();
  if (!replaces_directories_) {
    RF_CHECK(check_may_replace(old.get(), made->get()));
    if (!save(old.get(), changed_since_produced(old.get()), clock_now(CLOCK_REALTIME))) {
      return Fault{
          Stage::produce, ENOTEMPTY,
          "the old directory holds files that were added or changed since it was produced, "
          "and they could not be saved in " +
              quote(rescue_store_.path()) +
              "; move them away, or add --replace-dirs to delete them"};
    }
  }
  RF_CHECK(prepare_to_replace(old.get(), made->get()));
  snapshot.add(made->get());
  return bytes;
}

Fallible<std::vector<std::uint64_t>> JobOutputs::publish(const FilesBeingWritten& cut_short,
                                                         FilesSnapshot& snapshot) {
  std::vector<std::uint64_t> bytes;
  for (const std::string& output : view_.outputs) {
    const auto size = make_ready(output, cut_short, snapshot);
    if (!size) return not_published(output, size.error());
    bytes.push_back(*size);
  }
  RF_CHECK(ringfence::publish(host_.root.get(), stagings_));
  for (auto& [path, entry] : in_place_) RF_CHECK(entry.commit());
  return bytes;
}

Fallible<> JobOutputs::put_back(bool is_finished, std::vector<std::string>& rescued) {
  constexpr std::size_t kMostRescuedListed = 100;
  Fallible<> first_error = Ok{};
  for (auto& [path, entry] : in_place_) {
    if (auto undone = entry.undo(is_finished); !undone && first_error)
      first_error = std::move(undone);
    std::ranges::copy(entry.rescued(), std::back_inserter(rescued_));
  }
  rescued_.resize(std::min(rescued_.size(), kMostRescuedListed));
  std::ranges::copy(std::exchange(rescued_, {}), std::back_inserter(rescued));
  return first_error;
}

}  // namespace ringfence
