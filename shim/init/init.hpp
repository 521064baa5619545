#pragma once

#include <sys/types.h>

#include "core/wire/requests.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

struct NewSandbox {
  pid_t pid = -1;
  Fd pidfd;
  Fd channel;
};

/// Clones this process into the init of a new sandbox, which runs jobs until its channel closes.
Fallible<NewSandbox> start_sandbox(Host& host, std::uint64_t sandbox, const SandboxSpec& spec);

}  // namespace ringfence
