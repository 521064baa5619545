// What `ringfence layer` and jobs both know about the layers that it builds. Each of a layer's
// directories has its version in an xattr. A job locks the top one while it uses any of them, so
// that a version which has been replaced is not deleted under it.
#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// `.ringfence-layers-UID`, in which versions lie beside their layer while they are built or used.
const std::string& layer_versions_name();

// Each directory must be open for reading.

/// A version for the layer whose top directory is `top`.
std::string new_layer_version(int top);
/// Without xattr support this does nothing, and the layer is not recognised later.
void set_layer_version(int directory, const std::string& version);
/// The version of the layer that `path` is a directory of. Empty if there is none.
std::string layer_version_at(const std::string& path);
/// A version names the inode of its top directory, so this is false for a copy.
bool is_top_of_layer(int directory);

/// The top of the layer that the directory `inside` lies in. An empty `Fd` if there is none.
Fallible<Fd> open_top_of_layer(int inside);
/// The mark lasts while `top` is open. It is a record lock, which never meets a user's `flock`.
void mark_in_use(int top);
bool is_in_use(int top);

}  // namespace ringfence
