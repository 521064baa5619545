#pragma once

#include <new>
#include <optional>

#include "ringfence/result.hpp"

namespace ringfence {

/// Reserves memory, which is released when an allocation first fails. That leaves enough to stop
/// the jobs and save their records.
void keep_memory_reserve();
/// Returns an error once any allocation has failed. It may be called from any thread.
std::optional<Error> memory_shortage();
Error out_of_memory();

/// Calls `work`, which returns a `Result`, and turns a `std::bad_alloc` into an error.
auto unless_out_of_memory(auto work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

}  // namespace ringfence
