#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "tools/results/journal.hpp"

namespace ringfence {

/// The results file of `serve`. Unlike a batch's `Journal`, it is never read as a whole, it can be
/// rotated, a replaced server may still append to it, and a failed write is tried again.
class ServerJournal {
 public:
  /// With `is_shared`, other servers may have the file open. Only `start` empties it, if
  /// `mode` asks for that.
  Status open(const std::string& path, Journal::Mode mode, bool is_shared);
  /// Starts the writer thread, which calls `log` and `wake` when the file fails or recovers.
  Status start(std::function<void(const std::string&)> log, std::function<void()> wake);

  /// The path under which another server can open the same file.
  const std::string& path() const { return path_; }

  void append(SharedRecord record);
  void reopen() { worker_.push({.reopens = true}, 0); }
  /// Why the file cannot be written now. Records then wait in memory.
  std::optional<Error> fault();
  std::size_t unsaved() const { return unsaved_; }
  bool backlog_exceeds(std::size_t bytes) { return worker_.backlog_exceeds(bytes); }

  /// Asks the thread to write and sync every record. It has done so once the backlog is 0, and
  /// `error` then says where the records are that the file did not take.
  void finish() { worker_.push({.finishes = true}, 0); }
  std::optional<Error> error() { return worker_.error(); }

 private:
  struct Item {
    SharedRecord record;
    bool reopens = false;
    bool finishes = false;
  };

  Result<std::optional<Duration>> handle(std::vector<Item>& items);
  Status save();
  bool has_lost_its_name() const;
  Status open_again();
  Status end_last_line();
  Status write_some();
  Status sync(bool waits);
  void set_fault(const Status& saved);
  Error save_elsewhere(const Error& why);
  Error failure(int code) const;

  std::string path_;
  OpenedResults results_;
  bool is_ours_ = false;  // A regular file that we opened by its path, and so may reopen and cut.
  bool empties_ = false;
  bool must_reopen_ = false;
  off_t size_ = -1;  // The file's size after our last write.
  std::deque<std::string> lines_;
  JournalSync::Unsynced unsynced_;
  JournalSync sync_;
  std::optional<Duration> sync_at_;
  std::function<void(const std::string&)> log_;
  std::function<void()> wake_;
  std::atomic<std::size_t> unsaved_ = 0;
  std::mutex mutex_;
  std::optional<Error> fault_;
  std::optional<Error> sync_failure_;
  Worker<Item> worker_;
};

}  // namespace ringfence
