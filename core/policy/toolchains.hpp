// What `tools` grants: the directories on PATH, and the installations that they belong to.
#pragma once

#include <string>
#include <vector>
#include "core/job/launch.hpp"
#include "core/support/lookup.hpp"
#include "core/view/view.hpp"

namespace ringfence {

struct Toolchains {
  PathSet paths;                       ///< As they are named.
  Links links;                         ///< On the way from PATH to them.
  std::vector<std::string> variables;  ///< NAME=VALUE: what they would look for in the real home.
};

/// A symlink that `lookup` does not trust adds nothing, and nor does a file that a job could write.
Toolchains find_toolchains(const Lookup& lookup, const BaseView& base, const Launch& launch,
                           std::string_view home);

/// For a directory of programs: what shows that the directory above it is an installation, such as
/// a venv's pyvenv.cfg. Empty if nothing does.
std::string mark_of_installation(const FileSystem& files, const std::string& directory);

}  // namespace ringfence
