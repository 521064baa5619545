// Compiles the seccomp filters when Ringfence is built, so that no start pays for it.
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <memory>
#include <vector>

#include <linux/seccomp.h>
#include <set>
#include <string>
#include "core/os/fd.hpp"
#include "shim/jail/seccomp.hpp"

namespace {

class Filter {
 public:
  Filter() {
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
    if (seccomp_arch_native() == SCMP_ARCH_X86_64) {
      check(seccomp_arch_add(context_.get(), SCMP_ARCH_X86));
      check(seccomp_arch_add(context_.get(), SCMP_ARCH_X32));
    } else if (seccomp_arch_native() == SCMP_ARCH_AARCH64) {
      check(seccomp_arch_add(context_.get(), SCMP_ARCH_ARM));
    }
  }

  void deny(const char* call, int code, const std::vector<scmp_arg_cmp>& when = {}) {
    denied_calls().emplace(call);
    check(seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(static_cast<unsigned>(code)),
                                 seccomp_syscall_resolve_name(call),
                                 static_cast<unsigned>(when.size()), when.data()));
  }

  /// Speeds up loading a per-job filter, since the kernel then runs it on every call number.
  void use_a_search_tree() { check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2)); }

  /// Writes `kDeniedCalls`, the calls that the filters deny. Call it after the last filter.
  static void write_names(std::ostream& out) {
    out << "constexpr std::pair<int, std::string_view> kDeniedCalls[] = {\n";
    for (const std::string& call : denied_calls())
      out << "  {" << seccomp_syscall_resolve_name(call.c_str()) << ", \"" << call << "\"},\n";
    out << "};\n";
  }

  static void write_own_abi(std::ostream& out) {
    out << "constexpr std::uint32_t kCompiledAbi = " << seccomp_arch_native() << "U;\n";
  }

  bool write_to(std::ostream& out, const char* name) {
    const ringfence::Fd program(memfd_create("filter", MFD_CLOEXEC));
    check(seccomp_export_bpf(context_.get(), program.get()));
    lseek(program.get(), 0, SEEK_SET);
    out << "constexpr sock_filter " << name << "[] = {\n";
    for (sock_filter step{}; read(program.get(), &step, sizeof step) == sizeof step;) {
      out << "  {" << step.code << ',' << +step.jt << ',' << +step.jf << ',' << step.k << "U},\n";
    }
    out << "};\n";
    return is_ok_;
  }

 private:
  static std::set<std::string>& denied_calls() {
    static std::set<std::string> names;
    return names;
  }

  void check(int returned) { is_ok_ = is_ok_ && returned == 0; }

  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ALLOW),
                                                             seccomp_release};
  bool is_ok_ = true;
};

scmp_arg_cmp has_bits(unsigned argument, std::uint64_t mask, std::uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

/// The kernel ignores the upper half of an int, so the filter must too.
scmp_arg_cmp int_is(unsigned argument, std::uint64_t value) {
  return has_bits(argument, 0xFFFFFFFF, value);
}

scmp_arg_cmp is_not_zero(unsigned argument) { return {argument, SCMP_CMP_NE, 0, 0}; }

Filter common_filter() {
  Filter filter;
  // Without a user namespace of its own, a job lacks the capability to make any other namespace.
  const unsigned clone_flags = seccomp_arch_native() == SCMP_ARCH_S390X ? 1 : 0;
  filter.deny("clone", EPERM, {has_bits(clone_flags, CLONE_NEWUSER, CLONE_NEWUSER)});
  filter.deny("unshare", EPERM, {has_bits(0, CLONE_NEWUSER, CLONE_NEWUSER)});
  // A filter cannot inspect these calls' arguments. ENOSYS makes libraries fall back to others.
  for (const char* call : {"clone3", "io_uring_setup", "io_uring_enter", "io_uring_register"}) {
    filter.deny(call, ENOSYS);
  }
  for (const char* call : {"add_key", "request_key", "keyctl", "bpf", "perf_event_open",
                           "userfaultfd", "syslog", "open_by_handle_at"}) {
    filter.deny(call, EPERM);
  }
  filter.deny("ioctl", EPERM, {int_is(1, TIOCSTI)});
  filter.deny("ioctl", EPERM, {int_is(1, TIOCLINUX)});
  return filter;
}

/// The families above netlink include vsock, which no network namespace confines.
void deny_rare_sockets(Filter& filter) {
  for (const char* call : {"socket", "socketpair"}) {
    filter.deny(call, EAFNOSUPPORT, {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
  }
}

/// Protects the supervisor's priority and CPUs. Later launchers would inherit a change for good.
void shield_supervisor(Filter& filter) {
  constexpr std::array kMarks{ringfence::kProcessMark, ringfence::kThreadMark};
  for (const char* call :
       {"sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"}) {
    for (const unsigned mark : kMarks) filter.deny(call, EPERM, {int_is(0, mark)});
  }
  // The first argument says whether the second names a process, a group or a user.
  for (const auto& [call, process] : {std::pair{"setpriority", 0U}, {"ioprio_set", 1U}}) {
    for (const unsigned mark : kMarks)
      filter.deny(call, EPERM, {int_is(0, process), int_is(1, mark)});
    filter.deny(call, EPERM, {int_is(0, process + 1), int_is(1, ringfence::kGroupMark)});
    filter.deny(call, EPERM, {int_is(0, process + 2)});
  }
}

Filter namespace_filter() {
  Filter filter = common_filter();
  deny_rare_sockets(filter);
  // A job has init's uid, so it could lower the limits of pid 1, which the next job inherits.
  filter.deny("prlimit64", EPERM, {int_is(0, 1), is_not_zero(2)});
  return filter;
}

Filter no_listener_filter() {
  Filter filter;
  filter.deny("seccomp", EBUSY,
              {has_bits(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER)});
  return filter;
}

Filter cpu_lock_filter() {
  Filter filter;
  filter.deny("sched_setaffinity", EPERM);
  return filter;
}

/// The calls that change a file, and that Landlock does not cover.
Filter metadata_filter() {
  Filter filter;
  filter.use_a_search_tree();
  for (const char* call :
       {"chmod",       "fchmod",       "fchmodat",         "chown",    "fchown",    "lchown",
        "fchownat",    "chown32",      "fchown32",         "lchown32", "utime",     "utimes",
        "futimesat",   "utimensat",    "utimensat_time64", "setxattr", "lsetxattr", "fsetxattr",
        "removexattr", "lremovexattr", "fremovexattr"}) {
    filter.deny(call, EPERM);
  }
  for (const std::uint64_t request :
       {FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION,
        FS_IOC32_SETVERSION, FS_IOC_ENABLE_VERITY}) {
    filter.deny("ioctl", EPERM, {int_is(1, request)});
  }
  return filter;
}

Filter landlock_filter(ringfence::SocketUses uses) {
  Filter filter = common_filter();
  if (uses.host_network) {
    deny_rare_sockets(filter);
    if (!uses.own_unix) filter.deny("socket", EAFNOSUPPORT, {int_is(0, AF_UNIX)});
  } else {
    filter.deny("socket", EACCES,
                uses.own_unix ? std::vector<scmp_arg_cmp>{{0, SCMP_CMP_GT, AF_UNIX, 0}}
                              : std::vector<scmp_arg_cmp>());
    filter.deny("socketpair", EAFNOSUPPORT, {{0, SCMP_CMP_GT, AF_UNIX, 0}});
  }
  shield_supervisor(filter);
  // A socket of a datagram pair can still send to any named socket. SOCK_RAW means SOCK_DGRAM here.
  constexpr std::uint64_t kTypeMask = 0xF;
  for (const auto type : {SOCK_DGRAM, SOCK_RAW}) {
    if (!uses.own_unix) filter.deny("socketpair", EACCES, {has_bits(1, kTypeMask, type)});
  }
  filter.deny("prlimit64", EPERM, {is_not_zero(0), is_not_zero(2)});
  // With no IPC namespace, these objects would be the host's, and would outlive the job.
  for (const char* call :
       {"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semtimedop_time64", "semctl",
        "msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink", "ipc"}) {
    filter.deny(call, EPERM);
  }
  return filter;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // Otherwise libseccomp asks the building machine, or a cross build's emulator, what it supports.
  constexpr unsigned kLevelWithKillProcess = 3;
  seccomp_api_set(kLevelWithKillProcess);
  std::ofstream out(argv[1]);
  Filter::write_own_abi(out);
  const bool sound =
      namespace_filter().write_to(out, "kNamespaceFilter") &&
      cpu_lock_filter().write_to(out, "kCpuLockFilter") &&
      metadata_filter().write_to(out, "kMetadataFilter") &&
      no_listener_filter().write_to(out, "kNoListenerFilter") &&
      landlock_filter({false, false}).write_to(out, "kLandlockFilter") &&
      landlock_filter({false, true}).write_to(out, "kLandlockUnixFilter") &&
      landlock_filter({true, true}).write_to(out, "kLandlockHostNetworkUnixFilter") &&
      landlock_filter({true, false}).write_to(out, "kLandlockHostNetworkFilter");
  Filter::write_names(out);
  if (sound && out.flush()) return 0;
  std::cerr << "cannot compile the seccomp filters; libseccomp 2.5 or later is needed\n";
  return 1;
}
