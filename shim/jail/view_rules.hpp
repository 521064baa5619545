#pragma once

#include "core/view/view.hpp"
#include "shim/jail/landlock.hpp"

namespace ringfence {

/// Landlock rules for a view that is mounted at `root`. The mounts decide what is visible. Landlock
/// is a second wall against writes, and the only one against what lies outside the tree but is
/// reachable through a stream.
Fallible<> allow_mounted_view(const Ruleset& ruleset, int root, const BaseView& base,
                              const View& view);

}  // namespace ringfence
