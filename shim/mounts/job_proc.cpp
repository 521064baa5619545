#include "shim/mounts/job_proc.hpp"

#include <dirent.h>

#include <algorithm>

#include "core/os/mount_calls.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

bool owns_proc() {
  // Only the owner may ask for that. `stat` would not tell nobody from an unmapped owner.
  const auto opened = open_at(AT_FDCWD, "/proc", O_RDONLY | O_NOATIME);
  return geteuid() == 0 || opened || opened.error().code != EPERM;
}

bool ProcTop::is_untouched() const {
  return std::ranges::all_of(snapshots, [](const auto& each) {
    return MetadataSnapshot::of_settings(each.first).matches(each.second);
  });
}

Fallible<ProcTop> restrict_proc(int proc, ProcAccess access) {
  ProcTop top;
  if (access == ProcAccess::read_only) RF_CHECK(restrict_mount(proc, {.execute = false}));
  if (access != ProcAccess::processes_only) return top;
  top.snapshots.emplace_back("/proc", MetadataSnapshot::of_settings("/proc"));
  for (const auto& [name, type] : RF_TRY(list_directory(proc, "."))) {
    const std::string path = "/proc/" + name;
    if (type == DT_LNK) {
      top.snapshots.emplace_back(path, MetadataSnapshot::of_settings(path));
    } else if (!to_number<pid_t>(name)) {
      RF_CHECK(bind_in_place(path));
    }
  }
  RF_CHECK(restrict_tree(proc, {.execute = false}));
  RF_CHECK(make_writable(proc));
  return top;
}

}  // namespace ringfence
