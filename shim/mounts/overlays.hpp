#pragma once

#include <cstdint>
#include <string>

#include "shim/mounts/workshop.hpp"

namespace ringfence {

/// Not yet attached. Each is a folder on a mount of this namespace's.
Fallible<Fd> new_overlay(int lower, int upper, int work);

/// Gives a folder the mode, owner and times of another, as far as this user can.
void imitate(int model, int copy);

/// Shows the tree `lower` at `path` beneath `root`, with up to `size` bytes of changes in memory.
Fallible<> mount_overlay(Workshop& workshop, int lower, int root, const std::string& path,
                         std::uint64_t size);

}  // namespace ringfence
