#pragma once

#include <future>

#include "core/egress/upstream.hpp"
#include "shim/proxy/authority.hpp"
#include "shim/proxy/job_traffic.hpp"
#include "shim/proxy/syn.hpp"

namespace ringfence {

/// What all jobs share.
struct ProxyServices {
  AuditLog audit;
  Authority authority;
  std::optional<UpstreamProxy> upstream;
};

/// The proxy's socket for a job's connection, once the listener has accepted it.
struct AcceptedSocket {
  JobTraffic::Claim closing;  // Declared first, so that it is released last.
  JobTraffic::Claim delivery;
  Fd socket;
};

struct ConnectionParts {
  ProxyServices& services;
  std::shared_ptr<ConnectionLog> log;
  Destination destination;
  Syn syn;
  std::shared_ptr<const Fd> raw_socket;
  std::future<AcceptedSocket> accepted;  ///< Has no socket if the job has ended.
};

/// Handles one allowed connection, from its SYN to its end, on the calling thread.
void run_connection(ConnectionParts parts);

}  // namespace ringfence
