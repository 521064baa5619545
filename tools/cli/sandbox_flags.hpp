#pragma once

#include "ringfence/supervisor.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence {

/// The options shared by all commands that run jobs.
struct SandboxSettings {
  explicit SandboxSettings(bool read_cwd = true) { defaults.read_cwd = read_cwd; }

  /// The options for a job's keys, by topic.
  std::vector<FlagGroup> job_flags();
  /// A command's own `groups`, followed by the options for jobs and for the supervisor.
  std::vector<FlagGroup> flags_after(std::vector<FlagGroup> groups);
  FlagGroup supervisor_flags();
  /// Turns hints on, and returns the --no-hints flag that turns them off again.
  Flag hints_flag();
  Flag jobs_flag(std::string help = "run N jobs at once (default: one for each CPU)");

  /// Checks the options once, so that a bad option is not blamed on the first job. Values that
  /// contain `mark`, the start of a placeholder, may be skipped.
  Status check(const std::string& mark = "{") const;
  Result<Supervisor> start() const;

  Job defaults;
  Options options{.systemd_scope = true};
};

/// Returns an error for an `interactive` job. For commands that cannot send input to a running job.
std::optional<Error> problem_of_input(const Job& job);

}  // namespace ringfence
