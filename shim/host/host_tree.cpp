#include "shim/host/host_tree.hpp"

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Fallible<Fd> HostTree::writable_copy_of(int directory) const {
  const HostVisit on_host = RF_TRY(visit());
  return clone_tree(directory, "", {.write = true});
}

Fallible<> HostTree::note_own_mounts() {
  own_mounts = RF_TRY(open_at(root.get(), "proc/self/ns/mnt", O_RDONLY));
  return Ok{};
}

}  // namespace ringfence
