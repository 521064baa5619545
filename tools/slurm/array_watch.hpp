#pragma once

#include <map>

#include "tools/io/signals.hpp"
#include "tools/slurm/cluster.hpp"
#include "tools/slurm/run_directory.hpp"

namespace ringfence {

/// Follows a job array to its end, and tells of each shard's troubles.
class ArrayWatch {
 public:
  ArrayWatch(const RunDirectory& directory, const RunDirectory::State& state, std::uint64_t jobs,
             bool quiet);

  /// False if a signal detached us while the array runs on.
  Result<bool> follow(Signals& signals);
  /// The last that Slurm said of a shard.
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
