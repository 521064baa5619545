#pragma once

#include <cstdint>
#include <string>

#include "core/os/open_files.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

struct MadeOutput {
  int file = -1;            ///< An `O_PATH` descriptor.
  std::string path;         ///< Where it belongs on the host.
  bool is_layered = false;  ///< It lies in the upper layer of an overlay.
};

/// Sees that an output is fit to publish, takes its setuid and setgid bits off, and returns its
/// bytes. A fault's message is the bare reason.
Fallible<std::uint64_t> check_output(const MadeOutput& output, const FilesBeingWritten& cut_short);

}  // namespace ringfence
