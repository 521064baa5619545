// What this host allows, found without Ringfence, so that a fault of its own is never a skip.
#pragma once

#include <linux/io_uring.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ringfence {

inline bool host_has_io_uring() {
  io_uring_params parameters{};
  const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters));
  if (ring < 0) return false;
  const bool works = syscall(SYS_io_uring_enter, ring, 0, 0, 0, nullptr, 0) == 0;
  close(ring);
  return works && (parameters.features & IORING_FEAT_EXT_ARG) != 0;
}

inline bool host_has_landlock(long abi = 1) {
  constexpr unsigned kAskVersion = 1;
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, kAskVersion) >= abi;
}

inline bool host_has_namespaces() {
  const pid_t child = fork();
  if (child == 0)
    _exit(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && unshare(CLONE_NEWNS) == 0 ? 0 : 1);
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace ringfence
