#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/io/replace_file.hpp"

namespace ringfence {

/// The directory on the shared file system that holds all there is to know of one Slurm run.
class RunDirectory {
 public:
  struct State {
    std::uint64_t shards = 0;
    std::string directory;  ///< Where the jobs' relative paths start.
    std::string array;      ///< The last one submitted.
    Words arguments;        ///< The options that it was submitted with.
  };

  static Result<RunDirectory> open(const std::string& path, bool create);

  /// Keeps a second submitter out for as long as the descriptor is open.
  Result<Fd> lock() const;
  Result<std::optional<State>> load() const;
  Status save(const State& state) const;

  /// Copies the input to a draft, to be checked there.
  Result<Replacement> draft_input(const std::string& input) const;
  Result<Replacement> draft_holding(std::string_view bytes) const;
  /// Makes the draft the snapshot. If records exist already, the two must be the same.
  Status adopt_input(Replacement draft, bool must_match) const;
  Status write_script(const State& state, const Words& batch_arguments) const;

  const std::string& path() const { return path_; }
  std::string jobs() const { return path_ + "/jobs"; }
  std::string script() const { return path_ + "/shard.sh"; }
  std::string results() const { return path_ + "/results.jsonl"; }
  std::string shard_file(std::uint64_t shard, std::string_view extension) const;
  /// Each shard's log, as sbatch's --output takes it.
  Result<std::string> log_pattern() const;
  Words existing_shard_results(std::uint64_t shards) const;

 private:
  std::string path_;
};

}  // namespace ringfence
