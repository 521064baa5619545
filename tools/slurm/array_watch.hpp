#pragma once

#include <map>

#include "tools/io/signals.hpp"
#include "tools/slurm/cluster.hpp"
#include "tools/slurm/run_directory.hpp"

namespace ringfence {

/// Polls a job array until it ends, shows progress, and reports shards that are held or cut short.
class ArrayWatch {
 public:
  ArrayWatch(const RunDirectory& directory, const RunDirectory::State& state, std::uint64_t jobs,
             bool quiet);

  /// Returns true when the array has ended, or false if a signal made us detach before then.
  Result<bool> follow(Signals& signals);
  /// Describes the shard's last known state in Slurm, for a message.
  std::string describe(std::uint64_t shard) const;

 private:
  bool refresh();
  void tell(const std::string& message) const;
  void count_new_records();
  void draw() const;

  const RunDirectory& directory_;
  const RunDirectory::State& state_;
  std::uint64_t jobs_;
  bool is_interactive_;
  ArrayState last_seen_;
  std::size_t running_ = 0;
  std::size_t waiting_ = 0;
  std::map<std::uint64_t, off_t> counted_up_to_;
  std::uint64_t records_ = 0;
  std::string last_complaint_;
  bool cancelled_ = false;
};

}  // namespace ringfence
