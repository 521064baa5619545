#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

struct ShimCommand {
  enum class Role : unsigned char { own_file, self_exec };

  Role role = Role::own_file;
  std::string path;  ///< For messages.
  Fd file;           ///< What is run, so that replacing the file on disk changes nothing.
};

/// The one place that decides which shim to run. The order is in docs/shim.md.
Fallible<ShimCommand> find_shim(const Options& options);

/// It lies beside the shim that came with it.
Fallible<ShimCommand> find_proxy(const std::string& shim_path);

}  // namespace ringfence
