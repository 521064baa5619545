// What a job may write in /proc. A process names its threads there, and a debugger sets
// breakpoints.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/os/metadata_snapshot.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

enum class ProcAccess : std::uint8_t {
  read_only,
  /// For a job that owns the machine-wide files, and so needs no capability to change them or
  /// their modes.
  processes_only,
  by_mode,
};

/// Whether this process's user owns the machine-wide files in /proc, or a new network's.
bool owns_proc();

/// What a job owns in /proc beside its processes: the directory itself, and its symlinks.
struct ProcTop {
  bool is_untouched() const;

  std::vector<std::pair<std::string, MetadataSnapshot>> snapshots;
};

/// `proc` is mounted at /proc.
Fallible<ProcTop> restrict_proc(int proc, ProcAccess access);

}  // namespace ringfence
