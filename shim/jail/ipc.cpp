#include "shim/jail/ipc.hpp"

#include <sched.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "core/os/mount_calls.hpp"
#include "core/os/os.hpp"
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

}  // namespace ringfence
