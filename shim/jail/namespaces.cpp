#include "shim/jail/namespaces.hpp"

#include <sched.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <numbers>
#include <numeric>

#include "core/os/file_identity.hpp"
#include "core/os/mount_calls.hpp"
#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

bool has_no_system_v_objects() {
  shm_info memory{};
  seminfo semaphores{};
  msginfo messages{};
  if (shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&memory)) < 0) return errno == ENOSYS;
  // With the _INFO commands, `semusz` and `msgpool` count the sets and queues that exist.
  return memory.used_ids == 0 && semctl(0, 0, SEM_INFO, &semaphores) >= 0 &&
         semaphores.semusz == 0 &&
         msgctl(0, MSG_INFO, reinterpret_cast<msqid_ds*>(&messages)) >= 0 && messages.msgpool == 0;
}

off_t size_of(const Fd& directory) {
  struct stat status {};
  return fstat(directory.get(), &status) == 0 ? status.st_size : -1;
}

/// When process ids wrap around, the kernel skips the ids below this one.
constexpr std::uint64_t kLowestId = 300;

Fallible<> map_and_hand_over(int proc, const std::string& users, const std::string& groups,
                             int slot) {
  // An undumpable process's files in /proc are root's. This is safe, since no job runs here yet.
  RF_CHECK(checked(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), Stage::namespaces, "map the ids"));
  RF_CHECK(write_setting(proc, "self/setgroups", "deny"));
  RF_CHECK(write_setting(proc, "self/uid_map", users));
  RF_CHECK(write_setting(proc, "self/gid_map", groups));
  const Fd own = RF_TRY(open_at(proc, "self/ns/user", O_RDONLY));
  return checked(dup3(own.get(), slot, O_CLOEXEC), Stage::namespaces, "copy a descriptor");
}

}  // namespace

Fallible<PrivateIpc> PrivateIpc::enter() {
  RF_CHECK(checked(unshare(CLONE_NEWIPC), Stage::namespaces, "create an IPC namespace"));
  PrivateIpc ipc;
  auto queues = new_mount("mqueue", {});
  if (!queues && queues.error().code == ENODEV) return ipc;
  ipc.queues_ = RF_TRY(std::move(queues));
  ipc.empty_size_ = size_of(ipc.queues_);
  return ipc;
}

bool PrivateIpc::is_untouched() const {
  // The directory's size grows with each queue.
  return has_no_system_v_objects() &&
         (!queues_ || (empty_size_ >= 0 && size_of(queues_) == empty_size_));
}

Fallible<ProcessIds> ProcessIds::open(int proc) {
  ProcessIds ids;
  auto last_id = open_at(proc, "sys/kernel/ns_last_pid", O_WRONLY);
  if (!last_id)
    return last_id.error().scope == Scope::host ? last_id.error()
                                                : Fallible<ProcessIds>(std::move(ids));
  ids.last_id_ = std::move(*last_id);
  const auto most = to_number<std::uint64_t>(trim(RF_TRY(read_file(proc, "sys/kernel/pid_max"))));
  ids.span_ = std::max(most.value_or(0), kLowestId + 2) - kLowestId - 1;
  // The stride is the span divided by the golden ratio. It visits every id once, and puts
  // consecutive tickets (see `choose_next`) far apart, which leaves each job room for its children.
  ids.stride_ = static_cast<std::uint64_t>(static_cast<double>(ids.span_) / std::numbers::phi);
  while (std::gcd(ids.stride_, ids.span_) != 1) ++ids.stride_;
  return ids;
}

Fallible<> ProcessIds::choose_next(int new_pipe) const {
  if (!last_id_) return Ok{};
  // A new pipe's inode number comes from a counter that the whole machine shares.
  const auto ticket = identity_of(new_pipe >= 0 ? new_pipe : RF_TRY(make_pipe()).read.get());
  if (!ticket) return os_error(Stage::spawn, "choose a process id");
  const std::string id = std::to_string(kLowestId + ticket->inode % span_ * stride_ % span_);
  return checked(pwrite(last_id_.get(), id.data(), id.size(), 0), Stage::spawn,
                 "choose a process id");
}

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

bool counts_only_its_processes(int user_namespace) {
  const auto run_child = [](auto work) {
    const pid_t child = clone_process(SIGCHLD);
    if (child == 0) _exit(work() ? 0 : 1);
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
  };
  const auto forks_under = [&](rlim_t most) {
    const rlimit limit{most, most};
    return setrlimit(RLIMIT_NPROC, &limit) == 0 && run_child([] { return true; });
  };
  return run_child([&] {
    return setns(user_namespace, CLONE_NEWUSER) == 0 && forks_under(2) && !forks_under(1);
  });
}

bool become_job_user(int user_namespace) {
  if (setns(user_namespace, CLONE_NEWUSER) != 0) return false;
  // Entering a user namespace refills the capability bounding set.
  drop_bounding_set();
  return true;
}

}  // namespace ringfence
