#pragma once

#include <functional>

#include "shim/proxy/job_traffic.hpp"
#include "shim/proxy/traffic_guard.hpp"
#include "shim/proxy/transport.hpp"

namespace ringfence {

inline constexpr auto kLongestIdle = std::chrono::minutes(15);

struct PumpParts {
  JobTraffic& traffic;
  TrafficGuard& guard;
  Transport& job;
  Transport& server;  ///< If not yet open, `dial` is called when there is something to send.
  std::function<void()> dial;
  JobTraffic::Claim delivery;
};

struct PumpedBytes {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// Copies bytes both ways until the connection ends. A direction is read only when all its earlier
/// bytes have been written.
PumpedBytes pump(PumpParts parts);

}  // namespace ringfence
