#pragma once

#include "ringfence/supervisor.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence {

/// The options that every command which runs jobs has.
struct SandboxSettings {
  explicit SandboxSettings(bool read_cwd = true) { defaults.read_cwd = read_cwd; }

  FlagGroup job_flags();
  FlagGroup supervisor_flags();
  /// For the commands that give hints. It turns them on, too.
  Flag hints_flag();
  Flag jobs_flag(std::string help = "run N at once (default: the CPUs this process may use)");

  /// Checks the options once, so that a bad one is not blamed on the first job.
  /// Those that hold `mark` may have a placeholder.
  Status check(const std::string& mark = "{") const;
  Result<Supervisor> start() const;

  Job defaults;
  Options options;
};

/// For the commands that take no input requests.
std::optional<Error> problem_of_input(const Job& job);

}  // namespace ringfence
