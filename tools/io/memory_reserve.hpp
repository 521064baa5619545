#pragma once

#include <new>
#include <optional>

#include "ringfence/result.hpp"

namespace ringfence {

/// Sets memory aside, and gives it up when an allocation first fails. That leaves enough to stop
/// the jobs and save their records.
void keep_memory_reserve();
/// Set from then on. Safe from any thread.
std::optional<Error> memory_shortage();
Error out_of_memory();

/// `work` returns a `Result`.
auto unless_out_of_memory(auto work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

}  // namespace ringfence
