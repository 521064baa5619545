// All that is said to Slurm, through its own commands.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tools/cli/arguments.hpp"

namespace ringfence {

struct TaskState {
  std::string state;  ///< Slurm's word, such as RUNNING or NODE_FAIL.
  std::string node;
  std::string reason;
  unsigned restarts = 0;

  /// Any state that is not known to be an end may still lead to a run.
  bool has_ended() const;
  /// It will not go on until someone acts.
  bool is_held() const;
};

/// By shard. It lacks those that Slurm has forgotten, which it does minutes after their end.
using ArrayState = std::map<std::uint64_t, TaskState>;

/// The id of an active array of ours that runs this script.
Result<std::optional<std::string>> find_array(const std::string& script);
/// The last argument is the script. Returns the array's job id. Slurm's own words go to stderr as
/// they are.
Result<std::string> submit_array(const Words& sbatch_arguments);
/// An error means that the controller did not answer, and holds Slurm's words.
Result<ArrayState> query_array(const std::string& id);
Status cancel_array(const std::string& id);

}  // namespace ringfence
