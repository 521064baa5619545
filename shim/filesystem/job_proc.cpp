#include "shim/filesystem/job_proc.hpp"

#include <dirent.h>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/filesystem/mounts.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {

bool owns_proc() {
  // Only the owner may ask for that. `stat` would not tell nobody from an unmapped owner.
  const auto opened = open_at(AT_FDCWD, "/proc", O_RDONLY | O_NOATIME);
  return geteuid() == 0 || opened || opened.error().code != EPERM;
}

Fallible<> restrict_proc(int proc, ProcAccess access) {
  if (access == ProcAccess::by_mode) return Ok{};
  if (access == ProcAccess::read_only) return restrict_mount(proc, {.execute = false});
  for (const auto& [name, type] : RF_TRY(list_folder(proc, "."))) {
    if (type != DT_LNK && !to_number<pid_t>(name)) RF_CHECK(bind_in_place("/proc/" + name));
  }
  RF_CHECK(restrict_tree(proc, {.execute = false}));
  return make_writable(proc);
}

}  // namespace ringfence
