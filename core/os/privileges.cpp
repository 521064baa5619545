#include "core/os/privileges.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "core/os/child_task.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

// The C library's `clone`, by the name that the sanitizers do not take for a fork.
extern "C" int clone_on_stack(int (*work)(void*), void* stack, int flags, void* argument,
                              ...) asm("__clone");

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

Fallible<> write_maps(const std::string& process, std::string_view users, std::string_view groups) {
  RF_CHECK(write_setting(AT_FDCWD, process + "/uid_map", users));
  return write_setting(AT_FDCWD, process + "/gid_map", groups);
}

/// Holds a child's user namespace open until the parent closes its end of the pipe. It runs in its
/// parent's memory, so it only makes system calls.
__attribute__((no_sanitize("address", "thread"))) int wait_for_parent(void* ends) {
  const auto* pipe = static_cast<const int*>(ends);
  char byte = 0;
  syscall(SYS_close, pipe[1]);
  return static_cast<int>(syscall(SYS_read, pipe[0], &byte, 1));
}

/// Only a process outside a namespace may map others' ids in it, so a child makes the namespace.
Fallible<Fd> new_user_namespace(std::string_view users, std::string_view groups) {
  Pipe alive = RF_TRY(make_pipe());
  std::array ends{alive.read.get(), alive.write.get()};
  alignas(16) std::array<char, 32U << 10U> stack;  // NOLINT(*-member-init): it needs no values
  int pidfd = -1;
  // Sharing memory makes the child three times cheaper than a fork.
  RF_CHECK(
      checked(clone_on_stack(wait_for_parent, stack.data() + stack.size(),
                             CLONE_NEWUSER | CLONE_VM | CLONE_PIDFD | SIGCHLD, ends.data(), &pidfd),
              Stage::namespaces, "create a user namespace"));
  const ChildTask child{Fd(pidfd)};
  const Fd closed_first = std::move(alive.write);
  const std::string process = RF_TRY(child.proc_directory());
  RF_CHECK(write_maps(process, users, groups));
  return open_at(AT_FDCWD, process + "/ns/user", O_RDONLY);
}

/// Root maps every id, so that files keep their owners and init can reach what root can. Where that
/// is not allowed, the caller maps only its own ids.
Fallible<> enter_with_everyone_mapped() {
  const auto made =
      new_user_namespace(identity_map("/proc/self/uid_map"), identity_map("/proc/self/gid_map"));
  if (!made) return is_shortage(made.error().code) ? made.error() : unshare_user();
  RF_CHECK(checked(setns(made->get(), CLONE_NEWUSER), Stage::namespaces, "enter a user namespace"));
  return checked(unshare(CLONE_NEWNS), Stage::namespaces, "create a mount namespace");
}

Fallible<> map_self(const char* file, unsigned id) {
  if (!RF_TRY(read_file(AT_FDCWD, file)).empty()) return Ok{};
  (void)write_setting(AT_FDCWD, "/proc/self/setgroups", "deny");
  return write_setting(AT_FDCWD, file, std::to_string(id) + ' ' + std::to_string(id) + " 1");
}

/// The child opens its namespace, as the parent may not once the child has changed its ids.
/// `slot` is the root directory until then.
int make_namespace_as_nobody(int slot) {
  constexpr long kNobody = 65534;
  if (syscall(SYS_setresuid, kNobody, kNobody, kNobody) != 0 || unshare(CLONE_NEWUSER) != 0)
    return errno;
  return hand_over_namespace(slot, "user", slot);
}

bool setting_is(int root, const char* path, std::string_view value) {
  const auto text = read_file(root, path);
  return text && trim(*text) == value;
}

}  // namespace

Fallible<> enter_user_namespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  RF_CHECK(user == 0 ? enter_with_everyone_mapped() : unshare_user());
  RF_CHECK(map_self("/proc/self/uid_map", user));
  return map_self("/proc/self/gid_map", group);
}

Fallible<Fd> make_nobodys_namespace() {
  return new_user_namespace("65534 65534 1", "65534 65534 1");
}

Fallible<Fd> make_namespace_owned_by_nobody() {
  Fd made = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  // A fork, since a process of `nobody`'s must not share root's memory.
  ChildTask child =
      RF_TRY(ChildTask::start(CLONE_FILES, [&] { return make_namespace_as_nobody(made.get()); }));
  child.await_end();
  // Until it is reaped, even a dead child has its files in /proc.
  const auto mapped = write_maps(RF_TRY(child.proc_directory()), "0 65534 1", "0 65534 1");
  if (const int code = child.finish(); code != 0)
    return os_error(Stage::namespaces, "create a user namespace", {}, code);
  RF_CHECK(mapped);
  return made;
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
