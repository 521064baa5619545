// Usage: restrict FEATURE,... COMMAND...
// Runs a command on what looks like a host without those features.
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string_view>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release);
  int failed = 0;
  const auto deny = [&](std::string_view feature, int call, unsigned code, unsigned long flag = 0) {
    if (std::string_view(argv[1]).find(feature) == std::string_view::npos) return;
    const scmp_arg_cmp has_flag{0, SCMP_CMP_MASKED_EQ, flag, flag};
    failed |= seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(code), call, flag != 0 ? 1 : 0,
                                     &has_flag);
  };
  deny("io_uring", SCMP_SYS(io_uring_setup), EPERM);
  deny("ring_entry", SCMP_SYS(io_uring_enter), EPERM);
  deny("epoll_wait", SCMP_SYS(epoll_wait), EPERM);
  deny("epoll_wait", SCMP_SYS(epoll_pwait), EPERM);
  deny("epoll_ctl", SCMP_SYS(epoll_ctl), EPERM);
  deny("buffer_rings", SCMP_SYS(io_uring_register), EINVAL);
  deny("clone3", SCMP_SYS(clone3), ENOSYS);
  deny("close_range", SCMP_SYS(close_range), ENOSYS);
  deny("namespaces", SCMP_SYS(unshare), EPERM);
  deny("namespaces", SCMP_SYS(clone), EPERM, CLONE_NEWUSER);
  // As on Ubuntu 24.04, where the namespace is made and the next step fails.
  deny("mounts", SCMP_SYS(open_tree), EPERM);
  deny("landlock", SCMP_SYS(landlock_create_ruleset), ENOSYS);
  deny("seccomp", SCMP_SYS(seccomp), ENOSYS);
  // As in a container whose runtime has taken the only listener.
  if (std::string_view(argv[1]).find("listener") != std::string_view::npos) {
    const scmp_arg_cmp asks{1, SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                            SECCOMP_FILTER_FLAG_NEW_LISTENER};
    failed |=
        seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp), 1, &asks);
  }
  if (failed == 0 && seccomp_load(filter.get()) == 0) execvp(argv[2], argv + 2);
  std::perror("restrict");
  return 2;
}
