// Follows a new template's import: what it looks at, and whether the result is safe to fork.
#pragma once

#include "shim/preload/import_inputs.hpp"
#include "shim/preload/keeper.hpp"
#include "shim/preload/template_link.hpp"
#include "shim/spawn/start_wait.hpp"

namespace ringfence {

/// An import is outside a job's limits, but has these of its own.
struct ImportBounds {
  static ImportBounds of(const Job& job);

  Duration time{};
  std::uint64_t memory = 0;
};

struct ImportResult {
  enum class End : std::uint8_t {
    ready,
    needs_variables,  ///< It must be tried again, with those of `variables`.
    needs_directory,  ///< It must be tried again, with the job's own directory.
    failed,           ///< A module raised an error.
    unfit,            ///< The same import would never be safe to fork.
    died,
  };

  End end = End::died;
  std::string why = "the interpreter ended during the import";
  ImportedFiles files;
  UsedVariables variables;
  SearchedNames searched;
  std::optional<std::string> start;     ///< The working directory, if the import used it.
  std::optional<ImportBounds> outgrew;  ///< Set if larger bounds might have let it finish.
};

/// A template that was just started.
struct NewTemplate {
  const KeeperLink& keeper;
  const TemplateLink& link;
  std::span<const std::string> words;  ///< For its runtime.
  const UsedVariables& variables;      ///< Which of the job's it was given.
  std::string directory;               ///< The job's own directory for modules, or empty.
};

/// Has the template import, under the job's `plan`. An error means that the job was stopped.
Fallible<ImportResult> watch_import(const JobContext& job, const SpawnPlan& plan, StartWait& wait,
                                    const NewTemplate& fresh);

}  // namespace ringfence
