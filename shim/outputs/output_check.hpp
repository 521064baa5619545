#pragma once

#include <cstdint>
#include <string>

#include "core/os/open_files.hpp"
#include "core/support/fault.hpp"
#include "shim/outputs/link_check.hpp"

namespace ringfence {

struct MadeOutput {
  int file = -1;            ///< An `O_PATH` descriptor.
  std::string path;         ///< Where it belongs on the host.
  bool is_layered = false;  ///< The output is in the upper layer of an overlay.
};

/// Checks that an output may be published, clears its setuid and setgid bits, and returns its size
/// in bytes. A fault's message gives only the reason; the caller adds the output's path.
Fallible<std::uint64_t> check_output(const MadeOutput& output, const FilesBeingWritten& cut_short,
                                     LinkCheck& links);

}  // namespace ringfence
