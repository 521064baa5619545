// `files` and `collect`, while init sees the job's view.
#pragma once

#include <string>

#include "core/os/open_files.hpp"
#include "core/record/report.hpp"
#include "shim/jail/confinement.hpp"

namespace ringfence {

/// A path of the planned view, where this jail really has it.
std::string in_jail(const Entrance& entrance, const std::string& path);

/// Writes each of the job's files, from the exchange file, which it then empties.
Fallible<> give_files(const Launch& launch, const View& view, const Entrance& entrance,
                      int exchange);

/// To remove or rename a symlink in the private home does nothing to the grant that it stands for.
Fallible<> check_home_links(const View& view, const Entrance& entrance);

/// Copies what is kept of each path of `collect` to the exchange file.
Fallible<> collect_files(const Host& host, const Launch& launch, const View& view,
                         const Entrance& entrance, int exchange, Report& report);
/// A file may come back cut only if the job has `output_keep`, and never half written.
Fallible<> check_collected_whole(const Launch& launch, const View& view, const Entrance& entrance,
                                 const FilesBeingWritten& cut_short, const Report& report);

}  // namespace ringfence
