#pragma once

#include "core/view/view.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// What docs/security.md calls the system, as far as this host has it and this jail needs it.
Fallible<BaseView> system_view(const FileSystem& files, Jail jail);

/// What a job with a `root` keeps of the base.
BaseView without_system(BaseView base);

/// For the shim on its own: nothing but the job's grants. See docs/shim.md.
BaseView standalone_view();

}  // namespace ringfence
