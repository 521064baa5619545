#include "core/os/child_task.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"

namespace ringfence {

// The C library's `clone`, by the name that the sanitizers do not take for a fork.
extern "C" int clone_on_stack(int (*work)(void*), void* stack, int flags, void* argument,
                              ...) asm("__clone");

namespace {

int reap_by_pidfd(const Fd& pidfd) {
  constexpr auto kByPidfd = static_cast<idtype_t>(3);
  siginfo_t end{};
  if (waitid(kByPidfd, static_cast<id_t>(pidfd.get()), &end, WEXITED) != 0) return errno;
  return end.si_code == CLD_EXITED ? end.si_status : EINTR;
}

/// /proc may belong to another PID namespace, where the child has another number.
Fallible<std::string> proc_directory_of(const Fd& pidfd) {
  const auto pid = pid_in_proc(pidfd.get());
  if (!pid) return pid.error();
  return "/proc/" + std::to_string(*pid);
}

}  // namespace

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

Fallible<std::string> ChildTask::proc_directory() const { return proc_directory_of(pidfd_); }

int ChildTask::finish() { return pidfd_ ? reap_by_pidfd(std::exchange(pidfd_, {})) : ECHILD; }

// NOLINTNEXTLINE(*-member-init): the stack needs no values
SharedMemoryChild::SharedMemoryChild(int flags, Work work, void* argument) {
  int pidfd = -1;
  if (clone_on_stack(work, stack_.data() + stack_.size(), flags | CLONE_VM | CLONE_PIDFD | SIGCHLD,
                     argument, &pidfd) < 0) {
    code_ = errno;
  } else {
    pidfd_.reset(pidfd);
  }
}

SharedMemoryChild::~SharedMemoryChild() {
  if (pidfd_) reap_by_pidfd(pidfd_);
}

Fallible<std::string> SharedMemoryChild::proc_directory() const {
  if (!pidfd_) return os_error(Stage::namespaces, "create a user namespace", {}, code_);
  return proc_directory_of(pidfd_);
}

}  // namespace ringfence
