#pragma once

#include <atomic>
#include <set>
#include <string>
#include <thread>

namespace ringfence {

/// Puts a journal on disk in the background, after all that its records tell of.
class JournalSync {
 public:
  struct Unsynced {
    std::set<std::string> output_directories;
    bool has_stdout = false;
    std::string name;  ///< The journal's, if that is new too.
  };

  /// Call only after `wait`.
  void start(int journal, const Unsynced& unsynced);
  bool is_idle() const { return !is_running_; }
  /// Returns the errno with which the last one failed, or 0.
  int wait();

 private:
  std::atomic<bool> is_running_ = false;
  int error_ = 0;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace ringfence
