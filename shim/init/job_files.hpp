// `files` and `collect`, while init sees the job's view.
#pragma once

#include <string>

#include "core/record/report.hpp"
#include "shim/jail/confinement.hpp"

namespace ringfence {

/// A path of the planned view, where this jail really has it.
std::string in_jail(const Entrance& entrance, const std::string& path);

/// Writes each of the job's files, from the exchange file, which it then empties.
Fallible<> give_files(const Launch& launch, const View& view, const Entrance& entrance,
                      int exchange);

/// Copies what is kept of each path of `collect` to the exchange file.
Fallible<> collect_files(const Host& host, const Launch& launch, const View& view,
                         const Entrance& entrance, int exchange, Report& report);

}  // namespace ringfence
