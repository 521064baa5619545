#pragma once

#include <atomic>
#include <chrono>
#include <set>
#include <string>
#include <thread>

namespace ringfence {

/// A power cut loses at most this much time's records. A killed process loses nothing written.
inline constexpr std::chrono::nanoseconds kJournalSyncInterval = std::chrono::seconds(1);

/// Syncs a journal in the background, after the outputs and the stdout that its records describe.
class JournalSync {
 public:
  struct Unsynced {
    std::set<std::string> output_directories;
    bool has_stdout = false;
    std::string name;  ///< The journal's path, if its directory entry needs a sync too.
  };

  /// Call only after `wait`.
  void start(int journal, const Unsynced& unsynced);
  bool is_idle() const { return !is_running_; }
  /// Waits for the last sync, and returns the errno with which it failed, or 0.
  int wait();

 private:
  std::atomic<bool> is_running_ = false;
  int error_ = 0;
  std::jthread thread_;  // Declared last, so that it is joined before the rest is destroyed.
};

}  // namespace ringfence
