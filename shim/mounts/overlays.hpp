#pragma once

#include <cstdint>
#include <string>

#include "shim/mounts/hidden_mounts.hpp"

namespace ringfence {

/// Not yet attached. Each is a directory on a mount of this namespace's.
Fallible<Fd> new_overlay(int lower, int upper, int work);

/// Gives a directory the mode, owner and times of another, as far as this user can.
void imitate(int model, int copy);

/// Shows the tree `lower` at `path` beneath `root`, with up to `size` bytes of changes in memory.
Fallible<> mount_overlay(HiddenMounts& hidden, int lower, int root, const std::string& path,
                         std::uint64_t size);

}  // namespace ringfence
