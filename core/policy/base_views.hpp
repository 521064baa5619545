#pragma once

#include "core/view/view.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// The usual base: what docs/security.md calls "the system", limited to the paths that this host
/// has and this jail needs.
Fallible<BaseView> system_view(const FileSystem& files, Jail jail);

/// The base for a job with a `root`: it lacks the host's system directories, except for /sys.
BaseView without_system(BaseView base);

/// The base for the standalone shim, which shows nothing but the job's grants. See docs/shim.md.
BaseView standalone_view();

}  // namespace ringfence
