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

constexpr int kItself = O_PATH | O_NOFOLLOW | O_CLOEXEC;

Fallible<Fd> open_parent_of(int root, const std::string& output) {
  return open_again(root, {.path = std::string(parent_path(output))});
}

Fallible<Fd> open_itself(int root, const std::string& output) {
  return open_at(RF_TRY(open_parent_of(root, output)).get(), std::string(last_name(output)),
                 kItself);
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
      if (staging.made_by_init.contains(name) || published_.contains(join_path(directory, name)) ||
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

const Staging* JobOutputs::staging_of(const std::string& output) const {
  const auto found = stagings_.find(std::string(parent_path(output)));
  return found == stagings_.end() ? nullptr : &found->second;
}

Fallible<Fd> JobOutputs::open_made(const std::string& output) const {
  const std::string name(last_name(output));
  const Staging* staging = staging_of(output);
  if (staging != nullptr && staging->made_by_init.contains(name)) return Fd();
  auto made = staging != nullptr ? open_at(staging->fresh.get(), name, kItself)
                                 : open_itself(host_.root.get(), output);
  if (!made) return made.error().code == ENOENT ? Fd() : std::move(made);
  struct stat status {};
  const bool is_whiteout = staging != nullptr && staging->is_layered &&
                           fstat(made->get(), &status) == 0 && S_ISCHR(status.st_mode);
  return is_whiteout ? Fd() : std::move(made);
}

/// Fails if the disk is full, whether or not the job made the output.
Fallible<bool> JobOutputs::is_made_whole(const std::string& output) const {
  if (const Staging* staging = staging_of(output)) {
    RF_CHECK(check_room(staging->fresh.get()));
  } else if (const auto directory = open_parent_of(host_.root.get(), output)) {
    RF_CHECK(check_room(directory->get()));
  }
  return static_cast<bool>(RF_TRY(open_made(output)));
}

Fallible<JobOutputs::Published> JobOutputs::make_ready(const std::string& output,
                                                       const FilesBeingWritten& cut_short,
                                                       LinkCheck& links) {
  const std::string name(last_name(output));
  const Staging* staging = staging_of(output);
  const Fd target = RF_TRY(open_parent_of(host_.root.get(), output));
  if (staging != nullptr) RF_CHECK(log_.check_not_being_made(output));
  if (staging != nullptr && staging->was_opened()) {
    return Fault{Stage::produce, ESTALE,
                 "another process opened the directory that held it until the job's end, and may "
                 "have changed it; keep other jobs from writing its directory"};
  }

  const Fd made = RF_TRY(open_made(output));
  const std::uint64_t bytes = RF_TRY(check_output(
      {made.get(), output, staging != nullptr && staging->is_layered}, cut_short, links));
  const Fd old = staging != nullptr ? Fd(openat(target.get(), name.c_str(), kItself))
                                    : in_place_.at(output).old_output();
  if (!replaces_directories_) {
    RF_CHECK(check_may_replace(old.get(), made.get()));
    if (!save(old.get(), changed_since_produced(old.get()), clock_now(CLOCK_REALTIME))) {
      return Fault{
          Stage::produce, ENOTEMPTY,
          "the old directory holds files that were added or changed since it was produced, "
          "and they could not be saved in " +
              quote(rescue_store_.path()) +
              "; move them away, or add --replace-dirs to delete them"};
    }
  }
  RF_CHECK(prepare_to_replace(old.get(), made.get()));
  Published ready{bytes, {}};
  ready.snapshot.add(made.get());
  return ready;
}

Fallible<> JobOutputs::publish(const PathSet& chosen, const FilesBeingWritten& cut_short,
                               std::string& unfit) {
  LinkCheck links(host_, view_, stagings_, chosen);
  unfit.clear();
  std::map<std::string, Published> ready;
  for (const std::string& output : chosen) {
    auto checked_output = make_ready(output, cut_short, links);
    if (!checked_output) return not_published(unfit = output, checked_output.error());
    ready[output] = std::move(*checked_output);
  }
  for (const std::string& output : links.linking_outputs()) {
    if (const auto added = history_.add_linking_output(output); !added)
      return not_published(unfit = output, added.error());
  }
  RF_CHECK(ringfence::publish(host_.root.get(), stagings_, chosen));
  for (auto& [path, entry] : in_place_) {
    if (chosen.contains(path)) RF_CHECK(entry.commit());
  }
  published_ = std::move(ready);
  return Ok{};
}

Fallible<> JobOutputs::publish_all(const Job& job, const FilesBeingWritten& cut_short) {
  const auto optional =
      std::span(view_.outputs).subspan(job.produce.size(), job.produce_optional.size());
  const PathSet may_be_missing(optional.begin(), optional.end());
  PathSet made;
  for (std::size_t index = 0; index < view_.outputs.size(); ++index) {
    const std::string& output = view_.outputs[index];
    const auto is_made = is_made_whole(output);
    if (!is_made) return not_published(output, is_made.error());
    if (*is_made) {
      made.insert(output);
    } else if (index < job.produce.size() || !may_be_missing.contains(output)) {
      return not_published(output, {Stage::produce, ENOENT, "the job did not make it"});
    }
  }
  std::string unfit;
  return publish(made, cut_short, unfit);
}

Fallible<> JobOutputs::publish_after_failure(const Job& job) {
  PathSet made;
  for (const std::string& output : std::span(view_.outputs).last(job.produce_always.size())) {
    if (const auto file = open_made(output); !file || *file) made.insert(output);
  }
  // One that is unfit must not keep back the others. They are checked again without it, since a
  // symlink among them may lead to it.
  Fallible<> first_error = Ok{};
  for (std::string unfit; !made.empty(); made.erase(unfit)) {
    const auto result = publish(made, {}, unfit);
    if (first_error) first_error = result;
    if (unfit.empty()) break;
  }
  return first_error;
}

std::vector<std::optional<std::uint64_t>> JobOutputs::list_published(
    const Job& job, FilesSnapshot& snapshot) const {
  std::vector<std::optional<std::uint64_t>> sizes;
  PathSet listed;
  for (const std::string& output : view_.outputs) {
    const auto found = published_.find(output);
    const bool is_repeated = !listed.insert(output).second && sizes.size() >= job.produce.size();
    sizes.emplace_back();
    if (found == published_.end() || is_repeated) continue;
    sizes.back() = found->second.bytes;
    snapshot.add(found->second.snapshot);
  }
  return sizes;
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
