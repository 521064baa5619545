// Usage: inject CALL N ERRNO COMMAND...
// Fails the Nth system call of that name that Ringfence's own processes make once the loop is being
// set up. Its last line on stderr names that call, or is "injected nothing".
// Without arguments it lists the names.
#include <poll.h>
#include <seccomp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <thread>

#include "core/os/os.hpp"
#include "core/support/path.hpp"

namespace {

/// The calls that need something of the kernel, and so can fail however right their arguments are.
constexpr std::array kFallible{"openat",
                               "openat2",
                               "pipe2",
                               "socket",
                               "socketpair",
                               "sendmsg",
                               "clone",
                               "clone3",
                               "vfork",
                               "execve",
                               "unshare",
                               "setns",
                               "open_tree",
                               "move_mount",
                               "mount_setattr",
                               "fsopen",
                               "fsconfig",
                               "fsmount",
                               "pivot_root",
                               "umount2",
                               "chroot",
                               "chdir",
                               "fchdir",
                               "mkdir",
                               "mkdirat",
                               "mknodat",
                               "symlinkat",
                               "statx",
                               "newfstatat",
                               "getdents64",
                               "readlinkat",
                               "pread64",
                               "pwrite64",
                               "ioctl",
                               "memfd_create",
                               "eventfd2",
                               "timerfd_create",
                               "signalfd4",
                               "pidfd_open",
                               "epoll_ctl",
                               "seccomp",
                               "capset",
                               "setsid",
                               "setpgid",
                               "dup2",
                               "dup3",
                               "fcntl",
                               "getrandom",
                               "landlock_create_ruleset",
                               "landlock_add_rule",
                               "landlock_restrict_self"};

constexpr int kFirstCallOfTheLoop = SCMP_SYS(eventfd2);

bool is_ringfence(unsigned pid) {
  const auto program = ringfence::read_link(AT_FDCWD, "/proc/" + std::to_string(pid) + "/exe");
  return program && ringfence::last_name(*program).starts_with("ringfence");
}

/// The filter binds this thread and what it starts, and so not the thread that answers it.
void run_filtered(int wanted, char** command, std::promise<int>& listener,
                  std::promise<int>& status) {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release);
  for (const int call : {wanted, kFirstCallOfTheLoop}) {
    seccomp_rule_add(filter.get(), SCMP_ACT_NOTIFY, call, 0);
  }
  if (seccomp_load(filter.get()) != 0) _exit(99);
  listener.set_value(seccomp_notify_fd(filter.get()));
  const pid_t child =
      vfork();  // NOLINT(*vfork): fork would hold malloc's locks while it is asked about
  if (child == 0) {
    execvp(command[0], command);
    _exit(99);
  }
  int raw = 0;
  waitpid(child, &raw, 0);
  status.set_value(WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5) {
    for (const char* call : kFallible) std::puts(call);
    return 0;
  }
  const int wanted = seccomp_syscall_resolve_name(argv[1]);
  long countdown = std::strtol(argv[2], nullptr, 10);
  std::promise<int> listener;
  std::promise<int> status;
  std::thread(run_filtered, wanted, argv + 4, std::ref(listener), std::ref(status)).detach();
  const int fd = listener.get_future().get();
  seccomp_notif* call = nullptr;
  seccomp_notif_resp* answer = nullptr;
  seccomp_notify_alloc(&call, &answer);
  const char* injected = "nothing";
  bool counting = false;
  // The listener hangs up when the last process under the filter is gone.
  for (pollfd ready{fd, POLLIN, 0}; poll(&ready, 1, -1) > 0 && (ready.revents & POLLIN) != 0;) {
    *call = {};
    if (seccomp_notify_receive(fd, call) != 0) continue;
    *answer = {call->id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    counting = counting || call->data.nr == kFirstCallOfTheLoop;
    if (counting && call->data.nr == wanted && countdown > 0 && is_ringfence(call->pid) &&
        --countdown == 0) {
      *answer = {call->id, 0, -static_cast<int>(std::strtol(argv[3], nullptr, 10)), 0};
      injected = argv[1];
    }
    seccomp_notify_respond(fd, answer);
  }
  (void)std::fprintf(stderr, "injected %s\n", injected);
  _exit(status.get_future().get());
}
