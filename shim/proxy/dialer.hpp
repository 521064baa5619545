#pragma once

#include <variant>

#include "core/egress/upstream.hpp"
#include "shim/proxy/job_traffic.hpp"

namespace ringfence {

/// The addresses that were checked, and so the only ones to dial.
struct DialPlan {
  enum class Way : std::uint8_t { direct, tunnel, plain_requests };

  std::vector<IpAddress> addresses;
  std::uint16_t port = 0;
  Way way = Way::direct;  ///< The other two lead through the upstream proxy.
};

/// Resolves an allowed destination, once. It may take as long as the resolver does.
std::variant<DialPlan, Ruling, Fault> plan_dial(const EgressPolicy& policy,
                                                const Destination& destination,
                                                const std::optional<UpstreamProxy>& upstream);

/// A socket that does not block.
Fallible<Fd> dial(const DialPlan& plan, const Destination& destination,
                  const std::optional<UpstreamProxy>& upstream, const JobTraffic& traffic);

}  // namespace ringfence
