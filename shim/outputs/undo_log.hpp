// What init changes in a directory that the job may write, recorded first, so that it is undone
// after a crash too.
//
// An entry is a directory named after the path that it is for. Its owners hold a lock on it, so an
// entry without a lock belongs to a job that died. Recovery does what an entry says, so the log
// lies in a directory that no job can see.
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

/// Undoes its change when it goes, unless that was committed.
class UndoEntry {
 public:
  UndoEntry(UndoEntry&&) noexcept = default;
  UndoEntry& operator=(UndoEntry&&) = delete;
  ~UndoEntry();

  /// Moves what is at an output's path out of the job's way.
  Fallible<> set_aside(const PathInGrant& output);
  /// Makes a mount point, unless the host has something there.
  Fallible<> make_point(const PathInGrant& point);
  /// An `O_PATH` descriptor of what was set aside, or none.
  Fd old_output() const;
  /// Whatever changes long after the last call is not this job's work.
  void note_alive() const;

  /// Keeps the new output, and drops the old.
  Fallible<> commit();
  /// `is_finished` says that the job took its output to be whole, and so may have removed its
  /// inputs. Such an output is rescued, and so is one that holds a file from before the job. After
  /// an error the entry stays, for a later start to try again.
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
    std::string token;  ///< Random, so that no directory from another run passes for this one's.
  };

  /// When an entry is undone.
  enum class Moment : std::uint8_t { job_failed, job_finished, after_crash };

  UndoEntry(int root, const PrivateDirectory& store, std::string path, Fd lock)
      : root_(root), store_(store), path_(std::move(path)), lock_(std::move(lock)) {}

  Fallible<> record(Kind kind, const PathInGrant& target);
  std::optional<Change> recorded(const char* name) const;
  std::vector<std::string> places_for_old(const Change& change) const;
  Fallible<Fd> directory_with_old(const Change& change) const;
  /// False if it is someone else's, and stays.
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
  /// For a staged output, which the undoing of another job must not remove.
  Fallible<> check_not_being_made(const std::string& path) const;
  /// Jobs share a mount point, and the last to end removes it. A job that could not make the point
  /// only joins those that did, and gets nothing if there are none.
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
