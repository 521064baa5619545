#pragma once

#include <cstdint>

#include "core/job/needs.hpp"
#include "core/job/sandbox_spec.hpp"

namespace ringfence {

// A supervisor never reuses an id.
using JobId = std::uint64_t;
using SandboxId = std::uint64_t;
using ClientId = std::uint64_t;

/// All that the scheduler knows of a job.
struct Demand {
  SandboxSpec spec;
  ClientId client = 0;  ///< Clients are served round-robin.
  int priority = 0;     ///< Higher starts first.
  Amounts resources;    ///< Reserved for the job from its admission to its end.
};

}  // namespace ringfence
