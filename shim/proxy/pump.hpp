#pragma once

#include <functional>

#include "shim/proxy/job_traffic.hpp"
#include "shim/proxy/traffic_guard.hpp"
#include "shim/proxy/wire.hpp"

namespace ringfence {

inline constexpr auto kLongestIdle = std::chrono::minutes(15);

struct PumpParts {
  JobTraffic& traffic;
  TrafficGuard& guard;
  Wire& job;
  Wire& server;  ///< If it is not open, `dial` is called once there is something to send.
  std::function<void()> dial;
  JobTraffic::Claim delivery;
};

struct PumpedBytes {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// Moves a connection's bytes both ways until it ends. It reads only when it holds nothing.
PumpedBytes pump(PumpParts parts);

}  // namespace ringfence
