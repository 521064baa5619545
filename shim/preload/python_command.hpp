// What init knows of Python: how to read its command line, and where it finds modules.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shim/explain/job_context.hpp"
#include "shim/spawn/spawn.hpp"

namespace ringfence {

/// A command such as `python3 -u -m pytest -q`.
struct PythonCommand {
  /// The fault says why the command cannot be forked.
  static Fallible<PythonCommand> parse(std::span<const std::string> argv);
  /// As `parse`, but also looks at the files that the command names, and sets `directory`.
  static Fallible<PythonCommand> of(const JobContext& job, const SpawnPlan& plan);

  /// The command line of a template for this command.
  std::vector<std::string> template_argv() const;
  /// What library/python.c is given for the import.
  std::vector<std::string> words_for_import(bool with_directory,
                                            std::span<const std::string> modules) const;
  /// What it is given for the job.
  std::vector<std::string> words_for_job() const;

  std::vector<std::string> interpreter;  ///< Its name and options.
  bool imports_site = true;
  std::string mode;    ///< "-c" or "-m". Empty for a script.
  std::string target;  ///< The code, the module or the script.
  std::size_t first_argument = 0;
  std::string directory;  ///< The job's own, where Python looks for modules first.
};

/// The file that must exist for this entry of a directory to be the module that is named by the
/// part before its first dot. Empty if it cannot be one.
std::string python_module_file(std::string_view entry);

}  // namespace ringfence
