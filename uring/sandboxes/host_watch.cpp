#include "uring/sandboxes/host_watch.hpp"

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Fallible<HostWatch> HostWatch::open() {
  HostWatch watch;
  watch.mounts_ = RF_TRY(checked_fd(::open("/proc/thread-self/mountinfo", O_RDONLY | O_CLOEXEC),
                                    Stage::backend, "follow the host's mounts without", "/proc"));
  watch.has_changed();
  return watch;
}

bool HostWatch::has_changed() {
  // Asked directly, and not through the loop: a change made before a submit must be seen after it.
  const bool mounted = wait_for(mounts_.get(), POLLPRI, std::chrono::seconds(0));
  const MetadataSnapshot root = MetadataSnapshot::of_last_change(AT_FDCWD, "/");
  const bool same_root = root.matches(root_) && !root_was_fresh_;
  if (!same_root) root_was_fresh_ = root.is_fresh();
  root_ = root;
  const std::string name = host_name();
  const bool renamed = std::exchange(name_, name) != name;
  return mounted || !same_root || renamed;
}

}  // namespace ringfence
