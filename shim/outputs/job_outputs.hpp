// shim/outputs makes a job's declared outputs appear on the host all together, or not at all.
//
// If the job may not write an output's directory, the output is "staged": the job writes it in a
// staging directory (staging.hpp), and init renames it into place (publication.hpp). Otherwise it
// is made "in place": init first moves the old output aside, and records that (undo_log.hpp).
// Files that would be lost with a failed job are copied to a rescue store (rescue.hpp).
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/os/files_stamp.hpp"
#include "core/os/open_files.hpp"
#include "core/support/lookup.hpp"
#include "ringfence/job.hpp"
#include "shim/outputs/link_check.hpp"
#include "shim/outputs/staging.hpp"
#include "shim/outputs/undo_log.hpp"

namespace ringfence {

/// All that init changes on the host for one job: the outputs, and the mount points that the job
/// needs there. The destructor undoes whatever was not published.
class JobOutputs {
 public:
  /// `view` may still be empty here. It must be complete before `prepare`.
  JobOutputs(const HostTree& host, const UndoLog& log, const PrivateDirectory& rescue_store,
             SpareStaging& spare, WriteHistory& history, const View& view)
      : host_(host),
        log_(log),
        rescue_store_(rescue_store),
        spare_(spare),
        history_(history),
        view_(view) {}
  JobOutputs(const JobOutputs&) = delete;
  JobOutputs& operator=(const JobOutputs&) = delete;
  /// Nothing may still be mounted in a staging directory.
  ~JobOutputs();

  /// Call before the view is mounted.
  Fallible<> prepare(StagingPlaces& places, bool replaces_directories, const Pause& pause);
  /// Moves the old versions of in-place outputs aside. Call just before the job starts.
  Fallible<> set_old_ones_aside();
  Stagings& stagings() { return stagings_; }
  bool has_any_in_place() const { return !in_place_.empty(); }
  void note_alive() const;

  /// Rescues files older than the job that it left beside its staged outputs, if the store has
  /// room. The job may have moved them there, or only unpacked them from an archive.
  void rescue_discarded(std::chrono::nanoseconds started);
  /// Rescues the unpublished staged outputs that hold a file older than the job. A job that
  /// `is_finished` may have deleted its inputs, so then all are rescued. Failure is an error only
  /// for an output that holds an older file.
  Fallible<> rescue_unpublished(bool is_finished, std::chrono::nanoseconds started);
  /// For a job that succeeded. Publishes all the outputs that it made, or none.
  Fallible<> publish_all(const Job& job, const FilesBeingWritten& cut_short);
  /// For any other job. Publishes as many of its `produce_always` as it can.
  Fallible<> publish_after_failure(const Job& job);
  /// Returns the size of each of `Job::outputs` that was published, and adds each to `snapshot`.
  std::vector<std::optional<std::uint64_t>> list_published(const Job& job,
                                                           FilesSnapshot& snapshot) const;
  /// Restores the old outputs that were moved aside, unless new ones were published. Adds to
  /// `rescued` the paths of all rescued files, including those of `UndoEntry::undo`.
  Fallible<> put_back(bool is_finished, std::vector<std::string>& rescued);

 private:
  struct Published {
    std::uint64_t bytes = 0;
    FilesSnapshot snapshot;
  };

  const Staging* staging_of(const std::string& output) const;
  /// An `O_PATH` descriptor of the new output, or an empty `Fd` if the job did not make it.
  Fallible<Fd> open_made(const std::string& output) const;
  Fallible<bool> is_made_whole(const std::string& output) const;
  Fallible<Published> make_ready(const std::string& output, const FilesBeingWritten& cut_short,
                                 LinkCheck& links);
  /// Publishes all of `chosen` or none. If one of them is the cause, `unfit` names it.
  Fallible<> publish(const PathSet& chosen, const FilesBeingWritten& cut_short, std::string& unfit);
  Fallible<> save(int root, const std::vector<std::string>& paths,
                  std::chrono::nanoseconds started);

  const HostTree& host_;
  const UndoLog& log_;
  const PrivateDirectory& rescue_store_;
  SpareStaging& spare_;
  WriteHistory& history_;
  const View& view_;
  bool replaces_directories_ = false;
  Stagings stagings_;
  std::map<std::string, UndoEntry> in_place_;
  std::vector<UndoEntry> mount_points_;
  std::map<std::string, Published> published_;
  std::vector<std::string> rescued_;
};

}  // namespace ringfence
