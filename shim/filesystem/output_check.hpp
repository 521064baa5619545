#pragma once

#include <cstdint>
#include <string>

#include "shim/filesystem/staging.hpp"

namespace ringfence {

/// Sees that a staged output is fit to publish, takes its setuid and setgid bits off, and returns
/// its bytes. `path` is where it will go. A fault's message is the bare reason.
Fallible<std::uint64_t> check_output(const Staging& staging, const std::string& path);

}  // namespace ringfence
