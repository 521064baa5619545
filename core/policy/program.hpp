// Finds a job's program as a shell on the host would.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/job/launch.hpp"
#include "core/support/lookup.hpp"

namespace ringfence {

struct Program {
  std::string path;            ///< Absolute, and as it was named.
  std::optional<Place> place;  ///< Empty if it lies behind a symlink that is not trusted.
};

/// What the job can see so far.
struct Visibility {
  std::function<bool(const std::string&)> is_visible;
  bool grants_program = true;  ///< Otherwise one that it cannot see is passed over.
  /// If set, it is asked before the host is. It answers with nothing to leave a path to the host.
  std::function<std::optional<Fallible<Place>>(const std::string&)> find_in_view;
};

/// The job's PATH.
std::string_view search_path(const Launch& launch);

/// The file that a shell outside the sandbox would run for this name, as it is named. Empty if
/// there is none.
std::string program_on_host(const FileSystem& files, const Launch& launch, std::string_view name);

Fallible<Program> find_program(const Lookup& lookup, const Launch& launch, const std::string& cwd,
                               const Visibility& visibility);

}  // namespace ringfence
