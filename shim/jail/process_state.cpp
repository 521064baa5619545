#include "shim/jail/process_state.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "core/os/os.hpp"

namespace ringfence {

ProcessState ProcessState::now(int root) {
  constexpr int kOfAProcess = 1;
  ProcessState state;
  syscall(SYS_sched_getattr, 0, state.scheduling_.data(), sizeof state.scheduling_, 0);
  state.io_priority_ = syscall(SYS_ioprio_get, kOfAProcess, 0);
  state.timer_slack_ = prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
  state.cpus_ = usable_cpus();
  for (std::size_t resource = 0; resource < state.limits_.size(); ++resource) {
    rlimit limit{};
    getrlimit(static_cast<int>(resource), &limit);
    state.limits_.at(resource) = {limit.rlim_cur, limit.rlim_max};
  }
  if (root < 0) return state;
  for (const std::string name : {"oom_score_adj", "coredump_filter", "autogroup"}) {
    if (const auto text = read_file(root, "proc/self/" + name)) state.settings_ += *text;
  }
  return state;
}

}  // namespace ringfence
