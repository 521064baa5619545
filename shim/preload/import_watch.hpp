// Follows a new template's import: what it looks at, and whether the result is safe to fork.
#pragma once

#include "shim/preload/import_inputs.hpp"
#include "shim/preload/keeper.hpp"
#include "shim/preload/template_link.hpp"
#include "shim/spawn/start_wait.hpp"

namespace ringfence {

struct ImportResult {
  enum class End : std::uint8_t {
    ready,
    needs_directory,  ///< It must be tried again with the job's own directory.
    failed,           ///< A module raised an error.
    unfit,            ///< The same import would never be safe to fork.
    died,
  };

  End end = End::died;
  std::string why = "the interpreter ended during the import";
  ImportedFiles files;
  UsedVariables variables;
  SearchedModules modules;
  std::optional<std::string> start;  ///< The working directory, if the import used it.
};

/// Has a template that was just started import, under the job's `plan`. `directory` is the job's
/// own directory for modules, or empty. An error means that the job was stopped meanwhile.
Fallible<ImportResult> watch_import(const JobContext& job, const KeeperLink& keeper,
                                    const TemplateLink& link, StartWait& wait,
                                    const SpawnPlan& plan, const std::string& directory,
                                    std::span<const std::string> words);

}  // namespace ringfence
