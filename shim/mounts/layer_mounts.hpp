// Merges a job's layers with a read-only overlay.
#pragma once

#include "shim/mounts/overlays.hpp"

namespace ringfence {

/// Mounts the overlay among the `hidden` mounts, and returns it. The overlay has one more layer on
/// top, with a mount point for each entry that `view` has in it, so no directory is ever listed.
/// The job's `files` there are hard links to those in `given_files`, and need no mount.
Fallible<Fd> mount_layers(const HostTree& host, HiddenMounts& hidden, const View& view,
                          const LayerStack& stack, int given_files);

}  // namespace ringfence
