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
};

/// Lets the shim use every descriptor that it may.
void raise_own_descriptor_limit();

bool has_process_limits(const Job& job);

/// What the program must set. `callers_open_files` undoes `raise_own_descriptor_limit`.
Fallible<std::vector<ResourceLimit>> plan_limits(const Job& job,
                                                 std::optional<std::uint64_t> callers_open_files);

/// Whether a file in these places has grown to exactly `size` since `since`. The kernel keeps no
/// count for this limit, and tells only the writer, so the file is the evidence.
bool has_file_of_size(std::span<const std::string> places, std::uint64_t size, Duration since);

}  // namespace ringfence
