#pragma once

#include <string>

#include "shim/posix/fd.hpp"

namespace ringfence {

/// If `path` names a regular file that the caller gave us to write, as with `>>log`, a copy of that
/// descriptor. Such a file is written through it, and never emptied: it is not ours alone.
Fd callers_output_at(const std::string& path);

}  // namespace ringfence
