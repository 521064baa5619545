#pragma once

#include "shim/proxy/connection.hpp"

namespace ringfence {

/// Serves the jobs of one sandbox, one after another, until its link ends. It has the calling
/// thread to itself, so a job that floods it delays no other.
void listen_for_sandbox(Fd link, ProxyServices& services);

/// Answers a sandbox's first job with this, in place of serving it.
void turn_sandbox_away(int link, const Fault& why);

}  // namespace ringfence
