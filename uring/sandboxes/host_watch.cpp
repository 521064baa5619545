#include "uring/sandboxes/host_watch.hpp"

#include <sys/resource.h>

#include <algorithm>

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
  // Poll here and not in the event loop, so that a job always sees a change made before its submit.
  const bool mounted = wait_for(mounts_.get(), POLLPRI, std::chrono::seconds(0));
  const MetadataSnapshot root = MetadataSnapshot::of_last_change(AT_FDCWD, "/");
  const bool same_root = root.matches(root_) && !root_was_fresh_;
  if (!same_root) root_was_fresh_ = root.is_fresh();
  root_ = root;
  const std::string name = host_name();
  const bool renamed = std::exchange(name_, name) != name;
  return mounted || !same_root || renamed;
}

Shortage describe_shortage(int code) {
  const std::string waiting = ", so jobs wait their turn; ";
  if (code == EMFILE || code == ETOOMANYREFS) {
    return {"descriptors", "the limit of " + std::to_string(descriptor_limit()) +
                               " open files (RLIMIT_NOFILE) is reached" + waiting +
                               "raise it with ulimit -n"};
  }
  if (code == ENFILE) {
    return {"files", "the system's limit on open files is reached" + waiting + "raise fs.file-max"};
  }
  if (code == EAGAIN) {
    return {"processes", "the limit on processes (RLIMIT_NPROC or pids.max) is reached" + waiting +
                             "raise it with ulimit -u, or in the container's settings"};
  }
  if (code == ENOSPC) {
    return {"namespaces", "the limit on namespaces is reached" + waiting +
                              "raise user.max_*_namespaces with sysctl"};
  }
  return {"memory", "the kernel is short of memory" + waiting + "run fewer at once"};
}

std::size_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

std::size_t jobs_that_fit(std::size_t launchers) {
  // A job's socket, pidfd and two pipes.
  constexpr std::size_t kPerJob = 4;
  // Descriptors for a launch in progress, for queued closes, and for the caller's own files.
  constexpr std::size_t kSpare = 20;
  const auto open = list_directory(AT_FDCWD, "/proc/self/fd");
  const std::size_t taken = (open ? open->size() : kSpare) + kSpare + 2 * launchers;
  const std::size_t limit = std::min<std::size_t>(descriptor_limit(), 1U << 22U);
  return std::max<std::size_t>((limit - std::min(taken, limit)) / kPerJob, 1);
}

}  // namespace ringfence
