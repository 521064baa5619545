#include "core/os/child_task.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"

namespace ringfence {

int hand_over_namespace(int root, const std::string& kind, int slot) {
  const Fd own(openat(root, ("proc/self/ns/" + kind).c_str(), O_RDONLY | O_CLOEXEC));
  return own && dup3(own.get(), slot, O_CLOEXEC) >= 0 ? 0 : errno;
}

Fallible<ChildTask> ChildTask::start(unsigned long flags, const std::function<int()>& work) {
  int pidfd = -1;
  const pid_t child = clone_process(flags | CLONE_PIDFD | SIGCHLD, &pidfd);
  if (child < 0) return os_error(Stage::namespaces, "start a process");
  if (child == 0) _exit(work());
  return ChildTask(Fd(pidfd));
}

bool ChildTask::has_ended() const {
  return wait_for(pidfd_.get(), POLLIN, std::chrono::nanoseconds::zero());
}

void ChildTask::await_end() const { wait_for(pidfd_.get(), POLLIN, std::nullopt); }

Fallible<std::string> ChildTask::proc_directory() const {
  // /proc may belong to another PID namespace, where the child has another number.
  const auto pid = pid_in_proc(pidfd_.get());
  if (!pid) return pid.error();
  return "/proc/" + std::to_string(*pid);
}

int ChildTask::finish() {
  constexpr auto kByPidfd = static_cast<idtype_t>(3);
  const Fd pidfd = std::move(pidfd_);
  if (!pidfd) return ECHILD;
  siginfo_t end{};
  if (waitid(kByPidfd, static_cast<id_t>(pidfd.get()), &end, WEXITED) != 0) return errno;
  return end.si_code == CLD_EXITED ? end.si_status : EINTR;
}

}  // namespace ringfence
