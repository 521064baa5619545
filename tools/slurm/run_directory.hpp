#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/io/replace_file.hpp"

namespace ringfence {

/// The --dir directory, on a shared file system. It holds a run's input, state, logs and records.
class RunDirectory {
 public:
  struct State {
    std::uint64_t shards = 0;
    std::string directory;  ///< Where the jobs' relative paths start.
    std::string array;      ///< The job id of the last array that was submitted.
    Words arguments;        ///< The options that the run was submitted with.
  };

  static Result<RunDirectory> open(const std::string& path, bool create);

  /// Keeps a second submitter out for as long as the descriptor is open.
  Result<Fd> lock() const;
  Result<std::optional<State>> load() const;
  Status save(const State& state) const;

  /// Copies the input to a draft of the `jobs` file, so that it can be checked before it is used.
  Result<Replacement> draft_input(const std::string& input) const;
  Result<Replacement> draft_holding(std::string_view bytes) const;
  /// Makes the draft the `jobs` file. With `must_match`, only checks that the two are identical.
  Status adopt_input(Replacement draft, bool must_match) const;
  Status write_script(const State& state, const Words& batch_arguments) const;

  const std::string& path() const { return path_; }
  std::string jobs() const { return path_ + "/jobs"; }
  std::string script() const { return path_ + "/shard.sh"; }
  std::string results() const { return path_ + "/results.jsonl"; }
  std::string shard_file(std::uint64_t shard, std::string_view extension) const;
  /// The pattern for sbatch's --output that names each shard's log.
  Result<std::string> log_pattern() const;
  Words existing_shard_results(std::uint64_t shards) const;

 private:
  std::string path_;
};

}  // namespace ringfence
