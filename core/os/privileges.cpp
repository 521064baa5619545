#include "core/os/privileges.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<> unshare_user() {
  return checked(unshare(CLONE_NEWUSER | CLONE_NEWNS), Stage::namespaces,
                 "create a user namespace");
}

/// A uid or gid map in which every id of the current user namespace maps to itself.
std::string identity_map(const char* file) {
  std::string map;
  if (const auto outer = read_file(AT_FDCWD, file)) {
    for (const std::string_view line : split(*outer, '\n')) {
      const auto fields = split(line, ' ');
      if (fields.size() != 3) continue;
      for (const std::size_t index : {0U, 0U, 2U}) (map += fields[index]) += ' ';
      map.back() = '\n';
    }
  }
  return map;
}

/// Root maps every id, so that files keep their owners and init can reach what root can. Only a
/// process outside the new namespace may write such a map, so a child does. If the child fails, the
/// caller maps only its own ids.
Fallible<> unshare_and_map_everyone() {
  const Fd self = RF_TRY(open_at(AT_FDCWD, "/proc/self", O_PATH | O_DIRECTORY));
  Pipe unshared = RF_TRY(make_pipe());
  const pid_t helper = fork();
  RF_CHECK(checked(helper, Stage::namespaces, "start a process"));
  if (helper == 0) {
    unshared.write.reset();
    const std::string users = identity_map("/proc/self/uid_map");
    const std::string groups = identity_map("/proc/self/gid_map");
    (void)read_all(unshared.read.get());
    (void)write_setting(self.get(), "uid_map", users);
    (void)write_setting(self.get(), "gid_map", groups);
    _exit(0);
  }
  Fallible<> entered = unshare_user();
  unshared.write.reset();
  waitpid(helper, nullptr, 0);
  return entered;
}

Fallible<> map_self(const char* file, unsigned id) {
  if (!RF_TRY(read_file(AT_FDCWD, file)).empty()) return Ok{};
  (void)write_setting(AT_FDCWD, "/proc/self/setgroups", "deny");
  return write_setting(AT_FDCWD, file, std::to_string(id) + ' ' + std::to_string(id) + " 1");
}

/// Forks a child that calls `enter`, and returns the child's user namespace with `map` for its ids.
Fallible<Fd> namespace_of_child(unsigned long flags, std::string_view map, bool (*enter)()) {
  if (RF_TRY(read_link(AT_FDCWD, "/proc/self")) != std::to_string(getpid())) {
    return Fault{Stage::namespaces, ESRCH, "/proc belongs to another PID namespace"};
  }
  Fd made = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  const pid_t child = clone_process(flags | CLONE_FILES | SIGCHLD);
  RF_CHECK(checked(child, Stage::namespaces, "create a user namespace"));
  if (child == 0) {
    // The child opens the namespace, as the parent may not once the child has changed its ids.
    const int own = enter() ? open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC) : -1;
    const int code = own < 0 || dup3(own, made.get(), O_CLOEXEC) < 0 ? errno : 0;
    close(own);
    _exit(code);
  }
  // Until it is reaped, even a dead child has its files in /proc.
  Fallible<> mapped = Ok{};
  siginfo_t end{};
  const int code =
      waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOWAIT) == 0 ? end.si_status : errno;
  if (code != 0) mapped = os_error(Stage::namespaces, "create a user namespace", {}, code);
  const std::string directory = "/proc/" + std::to_string(child);
  if (mapped) mapped = write_setting(AT_FDCWD, directory + "/uid_map", map);
  if (mapped) mapped = write_setting(AT_FDCWD, directory + "/gid_map", map);
  waitpid(child, nullptr, 0);
  RF_CHECK(mapped);
  return made;
}

bool setting_is(int root, const char* path, std::string_view value) {
  const auto text = read_file(root, path);
  return text && trim(*text) == value;
}

}  // namespace

Fallible<> enter_user_namespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  RF_CHECK(user == 0 ? unshare_and_map_everyone() : unshare_user());
  RF_CHECK(map_self("/proc/self/uid_map", user));
  return map_self("/proc/self/gid_map", group);
}

Fallible<Fd> make_nobodys_namespace() {
  return namespace_of_child(CLONE_NEWUSER, "65534 65534 1", [] { return true; });
}

Fallible<Fd> make_namespace_owned_by_nobody() {
  return namespace_of_child(0, "0 65534 1", [] {
    constexpr long kNobody = 65534;
    return syscall(SYS_setresuid, kNobody, kNobody, kNobody) == 0 && unshare(CLONE_NEWUSER) == 0;
  });
}

void drop_bounding_set() {
  // This fails without CAP_SETPCAP. Then no_new_privs alone keeps exec from adding capabilities.
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
}

Fallible<> seal_privileges() {
  RF_CHECK(checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), Stage::privileges, "set no_new_privs"));
  drop_bounding_set();
  return checked(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), Stage::privileges, "shield the shim's memory");
}

bool drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return syscall(SYS_capset, &header, none.data()) == 0;
}

void CapabilityPause::set_effective(bool effective) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const bool known = syscall(SYS_capget, &header, sets.data()) == 0;
  for (auto& set : sets) set.effective = effective ? set.permitted : 0;
  // It is not safe to go on without knowing which capabilities are in effect.
  if (!known || syscall(SYS_capset, &header, sets.data()) != 0) _exit(1);
}

Fault explain_namespace_failure(Fault error, int root) {
  if (error.code == ENOSPC) {
    error.message +=
        "; a namespace quota is used up or 0: raise user.max_*_namespaces with sysctl -w";
  } else if (is_shortage(error.code)) {
    return error;
  } else if (setting_is(root, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1")) {
    error.message +=
        "; AppArmor restricts user namespaces here: install Ringfence's profile with "
        "sudo apparmor_parser -r /etc/apparmor.d/ringfence (see hosts.md in the manual)";
  } else if (setting_is(root, "proc/sys/kernel/unprivileged_userns_clone", "0")) {
    error.message += "; allow it with sudo sysctl -w kernel.unprivileged_userns_clone=1";
  } else {
    error.message +=
        "; a container or a security policy denies it: in Docker, add --security-opt "
        "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
        "systempaths=unconfined";
  }
  return error;
}

}  // namespace ringfence
