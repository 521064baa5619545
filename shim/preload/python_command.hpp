// All that init knows about Python: how to read its command line, and how its modules are named.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/fault.hpp"

namespace ringfence {

/// A command such as `python3 -u -m pytest -q`.
struct PythonCommand {
  /// The fault says why the command cannot be forked.
  static Fallible<PythonCommand> parse(std::span<const std::string> argv);

  /// The command line of a template for this command.
  std::vector<std::string> template_argv() const;
  /// What library/python.c is given for the import. `directory` is empty unless it needs one.
  std::vector<std::string> words_for_import(const std::string& directory,
                                            std::span<const std::string> modules) const;
  /// What it is given for the job. Python looks for modules in `directory` first.
  std::vector<std::string> words_for_job(const std::string& directory) const;

  std::vector<std::string> interpreter;  ///< Its name and options.
  bool imports_site = true;
  std::string mode;    ///< "-c" or "-m". Empty for a script.
  std::string target;  ///< The code, the module or the script.
  std::size_t first_argument = 0;
};

/// The file that must exist for this entry of a directory to be the module that is named by the
/// part before its first dot. Empty if it cannot be one.
std::string python_module_file(std::string_view entry);

}  // namespace ringfence
