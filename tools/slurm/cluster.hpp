// Talks to Slurm, by running sbatch, squeue and scancel.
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

  /// An unknown state counts as not ended, since the task may still run.
  bool has_ended() const;
  /// Whether the task will wait until a user or an administrator acts.
  bool is_held() const;
};

/// Each shard's state. A shard is missing once Slurm has forgotten it, minutes after it ended.
using ArrayState = std::map<std::uint64_t, TaskState>;

/// The id of an active array of ours that runs this script.
Result<std::optional<std::string>> find_array(const std::string& script);
/// The last argument is the script. Returns the array's job id. Messages from sbatch are passed on
/// to stderr unchanged.
Result<std::string> submit_array(const Words& sbatch_arguments);
/// An error means that the controller did not answer. Its message is what squeue printed.
Result<ArrayState> query_array(const std::string& id);
Status cancel_array(const std::string& id);

}  // namespace ringfence
