#include "shim/proxy/self_confinement.hpp"

#include <grp.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "core/egress/policy.hpp"
#include "core/os/landlock.hpp"
#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/proxy/openssl.hpp"

#ifdef RINGFENCE_SANITIZED
#include <sanitizer/common_interface_defs.h>
#endif

namespace ringfence {
namespace {

/// Becomes "nobody" if possible, since uid 0 can read /etc/shadow without any capability. Failure
/// is ignored, because a user namespace may map no other uid.
void leave_root() {
  constexpr uid_t kNobody = 65534;
  if (geteuid() != 0) return;
  (void)!setgroups(0, nullptr);
  (void)!setresgid(kNobody, kNobody, kNobody);
  (void)!setresuid(kNobody, kNobody, kNobody);
}

/// Allows whole directories, since the host replaces files. Empty if the kernel lacks Landlock.
Fallible<std::optional<Ruleset>> rules_for_reading() {
  const auto abi = landlock_abi();
  if (!abi && is_shortage(abi.error().code)) return abi.error();
  if (!abi) return std::optional<Ruleset>();
  Ruleset ruleset = RF_TRY(Ruleset::create(*abi, HostSockets::all));
  std::string directories = "/etc:/usr:/lib:/lib64:/nix/store:/gnu/store:" +
                            environment_variable("SSL_CERT_DIR").value_or("");
  const auto follow = [&](const char* path) {
    if (const auto real = real_path(path)) (directories += ':') += parent_path(*real);
  };
  follow("/etc/resolv.conf");
  std::ranges::for_each(kSystemBundles, follow);
  for (const std::string_view path : split(directories, ':')) {
    if (const auto directory = open_at(AT_FDCWD, std::string(path), O_PATH | O_DIRECTORY))
      RF_CHECK(ruleset.allow(directory->get(), Rights::read, true));
  }
  return std::optional(std::move(ruleset));
}

Fallible<> allow_only_needed_calls() {
  const std::unique_ptr<void, FreeWith<seccomp_release>> filter(
      seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
  int code = filter ? 0 : -ENOMEM;
  const auto allow = [&](std::string_view call, const std::vector<scmp_arg_cmp>& when = {}) {
    const int number = seccomp_syscall_resolve_name(std::string(call).c_str());
    // A call that libseccomp does not know is too new for our C library to use.
    if (code == 0 && number != __NR_SCMP_ERROR)
      code = seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, number,
                                    static_cast<unsigned>(when.size()), when.data());
  };
  for (const std::string_view call :
       split("read write readv writev pread64 lseek close fstat newfstatat statx getdents64 splice "
             "pipe2 eventfd2 memfd_create poll ppoll accept4 bind connect shutdown getsockname "
             "getpeername getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg brk mmap "
             "mprotect mremap munmap madvise futex rseq set_robust_list sched_yield "
             "sched_getaffinity rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
             "restart_syscall clock_gettime clock_nanosleep gettimeofday getrandom getpid gettid "
             "getuid geteuid getgid getegid uname sysinfo exit exit_group",
             ' '))
    allow(call);
  const auto is = [](unsigned argument, int value) {
    return scmp_arg_cmp{argument, SCMP_CMP_EQ, static_cast<scmp_datum_t>(value), 0};
  };
  // Unix sockets are denied: through one, the proxy could command the user's other servers.
  allow("socket", {is(0, AF_INET)});
  allow("socket", {is(0, AF_INET6)});
  for (const int protocol : {NETLINK_ROUTE, NETLINK_SOCK_DIAG})
    allow("socket", {is(0, AF_NETLINK), is(2, protocol)});
  allow("openat", {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}});
  const unsigned clone_flags = seccomp_arch_native() == SCMP_ARCH_S390X ? 1 : 0;
  allow("clone", {{clone_flags, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  allow("tgkill", {is(0, getpid())});
  allow("ioctl", {is(1, FIONREAD)});
  for (const int command : {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_SETPIPE_SZ, F_ADD_SEALS})
    allow("fcntl", {is(1, command)});
#ifdef RINGFENCE_SANITIZED
  allow("nanosleep");  // Otherwise ThreadSanitizer's own thread spins.
#endif
  if (code == 0) code = seccomp_load(filter.get());
  if (code == 0) return Ok{};
  return os_error(Stage::proxy, "confine the proxy with seccomp", {}, -code);
}

}  // namespace

Fallible<> confine_proxy() {
#ifdef RINGFENCE_SANITIZED
  // This opens the file for reports, which a confined proxy could no longer do.
  __sanitizer_get_report_path();
#endif
  const auto ruleset = RF_TRY(rules_for_reading());
  RF_CHECK(checked(chdir("/"), Stage::proxy, "leave the working directory"));
  drop_bounding_set();
  leave_root();
  RF_CHECK(seal_privileges());
  if (!drop_capabilities() || (ruleset && !enter_ruleset(ruleset->fd())))
    return os_error(Stage::proxy, "confine the proxy");
  return allow_only_needed_calls();
}

}  // namespace ringfence
