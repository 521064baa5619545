#pragma once

#include <variant>

#include "core/egress/upstream.hpp"
#include "shim/proxy/job_traffic.hpp"

namespace ringfence {

/// The addresses that passed the policy's check. No others may be dialled.
struct DialPlan {
  enum class Way : std::uint8_t { direct, tunnel, plain_requests };

  std::vector<IpAddress> addresses;
  std::uint16_t port = 0;
  Way way = Way::direct;  ///< All but `direct` go through the upstream proxy.
};

/// Resolves an allowed destination once, and checks its addresses. It blocks in the resolver.
std::variant<DialPlan, Ruling, Fault> plan_dial(const EgressPolicy& policy,
                                                const Destination& destination,
                                                const std::optional<UpstreamProxy>& upstream);

/// Connects to the first address that answers, and returns a non-blocking socket.
Fallible<Fd> dial(const DialPlan& plan, const Destination& destination,
                  const std::optional<UpstreamProxy>& upstream, const JobTraffic& traffic);

/// Keeps the resolver's order within each family, so that a family that does not work costs little.
std::vector<IpAddress> with_families_alternating(std::vector<IpAddress> addresses);

}  // namespace ringfence
