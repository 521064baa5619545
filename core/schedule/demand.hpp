#pragma once

#include <cstdint>

#include "core/job/needs.hpp"
#include "core/job/sandbox_spec.hpp"

namespace ringfence {

// None of these numbers is used twice by one supervisor.
using JobId = std::uint64_t;
using SandboxId = std::uint64_t;
using ClientId = std::uint64_t;

/// All that the scheduler knows of a job.
struct Demand {
  SandboxSpec spec;
  ClientId client = 0;  ///< Clients take turns.
  int priority = 0;     ///< Higher starts first.
  Amounts resources;    ///< Its own from its turn to its end.
};

}  // namespace ringfence
