// What `tools` grants: the directories on PATH, and the installations that they belong to.
#pragma once

#include <string>
#include <vector>
#include "core/job/launch.hpp"
#include "core/support/lookup.hpp"
#include "core/view/view.hpp"

namespace ringfence {

struct Toolchains {
  PathSet paths;                       ///< The paths to grant, with symlinks unresolved.
  Links links;                         ///< The symlinks that lead from PATH to `paths`.
  std::vector<std::string> variables;  ///< NAME=VALUE settings that point tools to the real home.
};

/// Ignores symlinks that `lookup` does not trust, and the contents of files that a job could write.
Toolchains find_toolchains(const Lookup& lookup, const BaseView& base, const Launch& launch,
                           std::string_view home);

/// Given a directory such as venv/bin, returns the path that shows its parent to be an
/// installation, such as venv/pyvenv.cfg. Empty if there is none.
std::string mark_of_installation(const FileSystem& files, const std::string& directory);

}  // namespace ringfence
