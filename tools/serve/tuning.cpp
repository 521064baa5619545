#include "tools/serve/tuning.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace ringfence {
namespace {

/// With glibc's own thresholds, which grow, the memory of a burst of clients is never given back.
void give_back_freed_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): before any thread
  mallopt(M_MMAP_THRESHOLD, 60 << 10);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

/// From Linux 6.12, a thread with a short time slice runs sooner after it wakes, though no longer
/// in all. That keeps deadlines on time while jobs fill the CPUs. Jobs do not inherit it.
void shorten_time_slice() {
  constexpr std::uint64_t kResetOnFork = 1;
  // The kernel's `sched_attr`, whose header clashes with the C library's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } setting{};
  // The reset would also take a raised priority away from the jobs.
  if (syscall(SYS_sched_getattr, 0, &setting, sizeof setting, 0) != 0 ||
      setting.policy != SCHED_OTHER || setting.nice < 0)
    return;
  setting.flags = kResetOnFork;
  setting.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &setting, 0);
}

}  // namespace

void tune_for_serving() {
  give_back_freed_memory();
  shorten_time_slice();
}

}  // namespace ringfence
