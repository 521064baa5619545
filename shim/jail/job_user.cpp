#include "shim/jail/job_user.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<> map_and_hand_over(int proc, const std::string& users, const std::string& groups,
                             int slot) {
  // Otherwise its files in /proc would be root's. No job runs in this sandbox yet.
  RF_CHECK(checked(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), Stage::namespaces, "map the ids"));
  RF_CHECK(write_setting(proc, "self/setgroups", "deny"));
  RF_CHECK(write_setting(proc, "self/uid_map", users));
  RF_CHECK(write_setting(proc, "self/gid_map", groups));
  const Fd own = RF_TRY(open_at(proc, "self/ns/user", O_RDONLY));
  return checked(dup3(own.get(), slot, O_CLOEXEC), Stage::namespaces, "copy a descriptor");
}

}  // namespace

Fallible<Fd> make_user_namespace(int proc, UserIds ids) {
  const auto map = [](std::uint32_t inside, std::uint32_t outside) {
    return std::to_string(inside) + ' ' + std::to_string(outside) + " 1";
  };
  const std::string users = map(ids.user, geteuid());
  const std::string groups = map(ids.group, getegid());
  Fd slot = RF_TRY(open_at(proc, ".", O_PATH));
  const pid_t child = clone_process(CLONE_NEWUSER | CLONE_FILES | SIGCHLD);
  RF_CHECK(checked(child, Stage::namespaces, "create a user namespace"));
  if (child == 0) {
    const auto mapped = map_and_hand_over(proc, users, groups, slot.get());
    _exit(mapped ? 0 : mapped.error().code);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status == 0) return slot;
  return os_error(Stage::namespaces, "give the job its user", {},
                  WIFEXITED(status) ? WEXITSTATUS(status) : EINTR);
}

bool become_job_user(int user_namespace) {
  if (setns(user_namespace, CLONE_NEWUSER) != 0) return false;
  // Entering fills it again.
  drop_bounding_set();
  return true;
}

}  // namespace ringfence
