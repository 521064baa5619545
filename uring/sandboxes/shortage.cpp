#include "uring/sandboxes/shortage.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "core/os/os.hpp"

namespace ringfence {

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
  // For a launch under way, closes still queued, and the caller's own files.
  constexpr std::size_t kSpare = 20;
  const auto open = list_directory(AT_FDCWD, "/proc/self/fd");
  const std::size_t taken = (open ? open->size() : kSpare) + kSpare + 2 * launchers;
  const std::size_t limit = std::min<std::size_t>(descriptor_limit(), 1U << 22U);
  return std::max<std::size_t>((limit - std::min(taken, limit)) / kPerJob, 1);
}

}  // namespace ringfence
