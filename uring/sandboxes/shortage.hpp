// What the host can run short of, and what to tell the user then.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ringfence {

struct Shortage {
  std::string_view topic;
  std::string notice;
};

/// `code` is an errno for which `is_shortage` holds.
Shortage describe_shortage(int code);

std::size_t descriptor_limit();
/// How many jobs fit in the descriptors that are still free. At least one.
std::size_t jobs_that_fit(std::size_t launchers);

}  // namespace ringfence
