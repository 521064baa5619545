// In `client a | cat | client b`, job b may take the last slot and then wait for ever for input
// from job a, which waits for a slot. The supervisor sees only pipes that lead straight from one
// job to another, so the server follows the others through the processes in between.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <vector>

#include "tools/pipeline/thread_pool.hpp"

namespace ringfence {

/// A process and the pipes that it has open, by their inode numbers.
struct PipeUser {
  pid_t pid = 0;
  pid_t parent = 0;
  std::set<std::uint64_t> reads;
  std::set<std::uint64_t> writes;
};

/// A job of `ringfence-client`, with the pipes among its three streams.
struct PipelineStage {
  pid_t client = 0;
  bool is_running = false;
  std::set<std::uint64_t> reads;
  std::set<std::uint64_t> writes;
};

/// The clients of the running jobs whose stdin comes from a job that has not started. Ancestors of
/// the clients join no pipes, since a program that runs many jobs holds the ends of all of them.
std::set<pid_t> find_starved_clients(const std::vector<PipelineStage>& stages,
                                     const std::vector<PipeUser>& processes);

/// Keeps `find_starved_clients` up to date, on another thread, since reading /proc can take long.
class PipelineScanner {
 public:
  explicit PipelineScanner(ThreadPool& pool) : pool_(pool) {}

  /// Call regularly, with the stages that there are now.
  void update(std::vector<PipelineStage> stages);
  bool is_starved(pid_t client) const { return starved_.contains(client); }

 private:
  ThreadPool& pool_;
  std::optional<Pending<std::set<pid_t>>> scan_;
  std::set<pid_t> starved_;
  std::chrono::nanoseconds next_scan_{};
};

}  // namespace ringfence
