// The per-process limits.
#pragma once

#include <sys/resource.h>

#include <span>
#include <string>
#include <vector>

#include "core/wire/requests.hpp"

namespace ringfence {

struct ResourceLimit {
  int resource = 0;
  rlimit value{};

  bool operator==(const ResourceLimit& other) const {
    return resource == other.resource && value.rlim_cur == other.value.rlim_cur &&
           value.rlim_max == other.value.rlim_max;
  }
};

/// Raises the shim's soft limit on open files to the hard limit.
void raise_own_descriptor_limit();

bool has_process_limits(const Job& job);

/// The rlimits to set for the program. `callers_open_files` undoes `raise_own_descriptor_limit`.
Fallible<std::vector<ResourceLimit>> plan_limits(const Job& job,
                                                 std::optional<std::uint64_t> callers_open_files);

/// Sets the RLIMIT_NPROC of a process, or of this one for 0. Safe between vfork and exec.
bool limit_processes(pid_t process, std::uint64_t most);

/// Whether a file in `places` has grown to exactly `size` since `since`. That is the evidence that
/// RLIMIT_FSIZE was hit: the kernel keeps no count of it, and tells only the writer.
bool has_file_of_size(std::span<const std::string> places, std::uint64_t size, Duration since);

}  // namespace ringfence
