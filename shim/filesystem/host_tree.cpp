#include "shim/filesystem/host_tree.hpp"

#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {

Fallible<> HostTree::note_own_mounts() {
  own_mounts = RF_TRY(open_at(root.get(), "proc/self/ns/mnt", O_RDONLY));
  return Ok{};
}

}  // namespace ringfence
