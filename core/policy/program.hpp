// Finds a job's program as a shell on the host would.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/job/launch.hpp"
#include "core/support/lookup.hpp"

namespace ringfence {

struct Program {
  std::string path;                ///< Absolute, with symlinks unresolved.
  std::optional<FoundFile> place;  ///< Empty if the path goes through an untrusted symlink.
};

/// What the job can see so far.
struct Visibility {
  std::function<bool(const std::string&)> is_visible;
  bool grants_program = true;  ///< If false, a program that the job cannot see is skipped.
  /// If set, this looks a path up in the view first. When it returns nothing, the host is searched.
  std::function<std::optional<Fallible<FoundFile>>(const std::string&)> find_in_view;
};

/// The job's PATH.
std::string_view search_path(const Launch& launch);

/// The path that a shell outside the sandbox would run for `name`, with symlinks unresolved. Empty
/// if there is none.
std::string program_on_host(const FileSystem& files, const Launch& launch, std::string_view name);

Fallible<Program> find_program(const Lookup& lookup, const Launch& launch, const std::string& cwd,
                               const Visibility& visibility);

}  // namespace ringfence
