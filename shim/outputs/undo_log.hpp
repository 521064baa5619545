// A write-ahead log of init's changes in directories that the job may write, so that they can be
// undone even after a crash. A change is an output made in place, or a new mount point.
//
// An entry is a directory named after the path that is changed. Running jobs hold an flock on their
// entries, so an unlocked entry belongs to a job that died. Recovery trusts the entries, so the log
// is in a directory that no job can see.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/view/view.hpp"
#include "shim/outputs/rescue.hpp"

namespace ringfence {

/// Waits a little for another job. An error ends the wait.
using Pause = std::function<Fallible<>()>;

class UndoLog;

/// One entry of the log. The destructor undoes the change, unless it was committed.
class UndoEntry {
 public:
  UndoEntry(UndoEntry&&) noexcept = default;
  UndoEntry& operator=(UndoEntry&&) = delete;
  ~UndoEntry();

  /// Moves what is at an output's path out of the job's way.
  Fallible<> set_aside(const PathInGrant& output);
  /// Makes a mount point, unless the host has something there.
  Fallible<> make_point(const PathInGrant& point);
  /// An `O_PATH` descriptor of the old output that was moved aside, or an empty `Fd`.
  Fd old_output() const;
  /// A heartbeat. Recovery assumes that changes made long after the last call are not this job's.
  void note_alive() const;

  /// Keeps the new output, and drops the old.
  Fallible<> commit();
  /// Removes the new output and restores the old. The new output is rescued first if it holds a
  /// file older than the job, or if the job `is_finished` and so may have deleted its inputs. After
  /// an error the entry stays, so that a later start can try again.
  Fallible<> undo(bool is_finished = false);
  const std::vector<std::string>& rescued() const { return rescued_; }

 private:
  friend class UndoLog;

  enum class Kind : char { new_output = 'n', replaced_output = 'r', mount_point = 'm' };
  struct Change {
    Kind kind{};
    std::string path;
    std::string grant;
    std::string grant_identity;
    std::string token;  ///< Random, so that different runs use different directory names.
  };

  /// When an entry is undone.
  enum class Moment : std::uint8_t { job_failed, job_finished, after_crash };

  UndoEntry(int root, const PrivateDirectory& store, std::string path, Fd lock)
      : root_(root), store_(store), path_(std::move(path)), lock_(std::move(lock)) {}

  Fallible<> record(Kind kind, const PathInGrant& target);
  std::optional<Change> recorded(const char* name) const;
  std::vector<std::string> places_for_old(const Change& change) const;
  Fallible<Fd> directory_with_old(const Change& change) const;
  /// Returns false, and leaves the file, if someone changed it after the job died.
  bool remove_new_output(int directory, const Change& change, Moment moment);
  Fallible<> put_back(const Change& change, Moment moment);
  void remove_point(const Change& change) const;
  Fallible<> revert(Moment moment);
  void clear() const;
  void remove();

  int root_;
  const PrivateDirectory& store_;
  std::string path_;
  Fd lock_;
  bool has_old_ = false;
  std::vector<std::string> rescued_;
};

class UndoLog {
 public:
  UndoLog() = default;
  UndoLog(int root, PrivateDirectory directory, PrivateDirectory rescue_store)
      : root_(root), directory_(std::move(directory)), rescue_store_(std::move(rescue_store)) {}

  /// Waits until no other job, of any supervisor, is making this output.
  Fallible<UndoEntry> lock_output(const std::string& path, const Pause& pause) const;
  /// Fails if another job is making `path` in place, since its undo would remove our output.
  Fallible<> check_not_being_made(const std::string& path) const;
  /// Registers this job as a user of a mount point in a host directory. The last user removes it.
  /// A job with a write grant there creates the point if needed. Any other job can only join the
  /// users of a point that is already in the log, and otherwise gets nothing.
  Fallible<std::optional<UndoEntry>> share_point(const PathInGrant& point,
                                                 const Pause& pause) const;
  /// Undoes the changes of the jobs that died.
  void recover() const;

 private:
  Fallible<UndoEntry> lock(const std::string& name, int operation, bool creates,
                           const Pause& pause) const;

  int root_ = -1;
  PrivateDirectory directory_;
  PrivateDirectory rescue_store_;
};

}  // namespace ringfence
