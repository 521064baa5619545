// Implements the keys `files` and `collect`. Their contents travel in the "exchange" file, a memfd
// shared with the supervisor. Call these functions while init sees the job's view.
#pragma once

#include <string>

#include "core/os/open_files.hpp"
#include "core/record/report.hpp"
#include "shim/jail/confinement.hpp"

namespace ringfence {

/// Translates a planned path for this jail, which may keep the private home somewhere else.
std::string in_jail(const PreparedJail& prepared, const std::string& path);

/// Creates the job's `files` from the exchange file, and then empties the exchange file.
Fallible<> give_files(const Launch& launch, const View& view, const PreparedJail& prepared,
                      int exchange);

/// Fails if the job removed or renamed a symlink to a grant in its private home. The job probably
/// meant to change the granted file, which is untouched.
Fallible<> check_home_links(const View& view, const PreparedJail& prepared);

/// Copies each `collect` file, up to its size limit, to the exchange file.
Fallible<> collect_files(const Host& host, const Launch& launch, const View& view,
                         const PreparedJail& prepared, int exchange, Report& report);
/// Fails if a collected file was still being written, or was truncated without `output_keep`.
Fallible<> check_collected_whole(const Launch& launch, const View& view,
                                 const PreparedJail& prepared, const FilesBeingWritten& cut_short,
                                 const Report& report);

}  // namespace ringfence
