// Compares a layer with its sources, and fills its next version.
#pragma once

#include "core/support/path.hpp"
#include "tools/layer/file_list.hpp"

namespace ringfence {

enum class Transfer : unsigned char { copy, link };

/// The listed paths that the layer `old` already has as they should be. A directory counts only if
/// it holds no other names.
PathSet find_unchanged(int old, const FileList& files, Transfer transfer);

/// Fills the empty directory `fresh`. The `unchanged` files become hard links to those of `old`.
Status fill_layer(int fresh, const FileList& files, Transfer transfer, int old,
                  const PathSet& unchanged);

}  // namespace ringfence
