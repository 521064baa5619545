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

/// The job's end of a connection, once the listener has it.
struct Arrival {
  JobTraffic::Claim closing;  // First, and so released last.
  JobTraffic::Claim delivery;
  Fd socket;
};

struct ConnectionParts {
  ProxyServices& services;
  std::shared_ptr<ConnectionLog> log;
  Destination destination;
  Syn syn;
  std::shared_ptr<const Fd> watcher;
  std::future<Arrival> arrival;  ///< Without a socket, if the job has ended.
};

/// One allowed connection, from its SYN to its end, on the calling thread.
void run_connection(ConnectionParts parts);

}  // namespace ringfence
