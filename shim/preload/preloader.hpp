// shim/preload starts a job as a fork of a template: its interpreter, with modules already
// imported. docs/internals.md argues that this keeps jobs apart.
//
//   preloader       this file: keeps the sandbox's template, and forks it
//   keeper          the template's parent, outside the sandbox's PID namespace
//   import_watch    follows the import; import_inputs records what it depends on
//   python_command  what init knows of Python
//   library/        runs inside the template
//
// The fork becomes init's child before it runs any of the job's code, so the rest of init treats it
// like any other program.
#pragma once

#include <functional>

#include "shim/preload/import_watch.hpp"
#include "shim/preload/python_command.hpp"

namespace ringfence {

/// One job with `preload`, once its view is ready.
struct JobToFork {
  const JobContext& context;
  SpawnPlan& plan;
  StartWait& wait;
  /// Makes the job's cgroups as new, after a process that is not the job has used them.
  std::function<Fallible<>()> renew_cgroups;
  bool samples_memory = false;
};

struct ForkAttempt {
  std::optional<Spawned> main;  ///< Empty if the job must start cold.
  std::string notice;           ///< Why it must, or why the template does not help.
};

/// Why this job can never be forked, whatever its command. Empty if it may be.
std::string obstacle_to_fork(const Host& host, const Launch& launch);

class Preloader {
 public:
  explicit Preloader(KeeperLink keeper) : keeper_(std::move(keeper)) {}

  /// An error is the job's failure to start. Unless the job was started, no process is left.
  Fallible<ForkAttempt> start(const JobToFork& job);

 private:
  /// All that a template is made from, apart from files.
  struct Recipe {
    TemplatePlan plan;
    std::vector<std::string> words;
    std::string surroundings;
    bool operator==(const Recipe&) const = default;
  };
  struct Template {
    Recipe recipe;
    ImportResult import;
    bool has_directory = false;
    std::vector<std::string> own_modules;  ///< What the import found in the job's directory.
    std::optional<TemplateLink> link;      ///< Empty unless it is ready.
    std::uint64_t forks = 0;
  };

  static Recipe recipe_for(const JobToFork& job, const PythonCommand& command,
                           const Template& like);
  std::optional<std::string> difference(const JobToFork& job, const PythonCommand& command);
  std::optional<std::string> shadowing_file(const JobToFork& job, const PythonCommand& command);
  Fallible<> build(const JobToFork& job, const PythonCommand& command);
  Fallible<std::optional<Spawned>> fork(const JobToFork& job, const PythonCommand& command);
  Fallible<> end_template(const JobToFork& job);

  KeeperLink keeper_;
  std::optional<Template> template_;
  unsigned wasted_in_a_row_ = 0;
};

}  // namespace ringfence
