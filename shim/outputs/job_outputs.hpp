#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/os/files_stamp.hpp"
#include "core/os/open_files.hpp"
#include "shim/outputs/staging.hpp"
#include "shim/outputs/undo_log.hpp"

namespace ringfence {

/// All that init changes on the host for one job: its outputs, staged or in place, and the mount
/// points that it needs there. Whatever was not published is undone when this goes.
class JobOutputs {
 public:
  /// The view is filled in later.
  JobOutputs(const HostTree& host, const UndoLog& log, const PrivateDirectory& rescue_store,
             SpareStaging& spare, const View& view)
      : host_(host), log_(log), rescue_store_(rescue_store), spare_(spare), view_(view) {}
  JobOutputs(const JobOutputs&) = delete;
  JobOutputs& operator=(const JobOutputs&) = delete;
  /// Call once nothing is mounted in a staging.
  ~JobOutputs();

  /// Call before the view is mounted.
  Fallible<> prepare(StagingPlaces& places, bool replaces_directories, const Pause& pause);
  /// Call when nothing is left to do but to start the job.
  Fallible<> set_old_ones_aside();
  Stagings& stagings() { return stagings_; }
  bool has_any_in_place() const { return !in_place_.empty(); }
  void note_alive() const;

  /// Saves, if there is room, the old files that the job left beside its staged outputs. It may
  /// have moved them there, or only unpacked them.
  void rescue_discarded(std::chrono::nanoseconds started);
  /// Saves the staged outputs that were not published and hold an old file. If the job
  /// `is_finished`, it took them to be whole and may have removed its inputs, so all are saved. It
  /// is an error only if an old file cannot be.
  Fallible<> rescue_unpublished(bool is_finished, std::chrono::nanoseconds started);
  /// Puts every output in its place, or none. Returns the bytes of each, and adds each to
  /// `snapshot`.
  Fallible<std::vector<std::uint64_t>> publish(const FilesBeingWritten& cut_short,
                                               FilesStamp& snapshot);
  /// Puts back the old ones that were set aside, unless they have been replaced. Adds to `rescued`
  /// all that was saved here, and what `UndoEntry::undo` describes.
  Fallible<> put_back(bool is_finished, std::vector<std::string>& rescued);

 private:
  Fallible<std::uint64_t> make_ready(const std::string& output, const FilesBeingWritten& cut_short,
                                     FilesStamp& snapshot);
  Fallible<> save(int root, const std::vector<std::string>& paths,
                  std::chrono::nanoseconds started);

  const HostTree& host_;
  const UndoLog& log_;
  const PrivateDirectory& rescue_store_;
  SpareStaging& spare_;
  const View& view_;
  bool replaces_directories_ = false;
  Stagings stagings_;
  std::map<std::string, UndoEntry> in_place_;
  std::vector<UndoEntry> mount_points_;
  std::vector<std::string> rescued_;
};

}  // namespace ringfence
