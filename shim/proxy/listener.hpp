// shim/proxy is the program `ringfence-proxy`, the only way out for a job with `allow` rules.
//
// The sandbox routes every address to its loopback, where init opens sockets for the proxy. One
// listener thread per sandbox (this file) answers DNS with made-up addresses (name_table.hpp), and
// checks each TCP SYN against the rules (syn.hpp). An allowed connection gets its own thread
// (connection.hpp), which dials the server (dialer.hpp) and copies bytes (pump.hpp), while
// traffic_guard.hpp checks the TLS server name or the HTTP requests.
#pragma once

#include "shim/proxy/connection.hpp"

namespace ringfence {

/// Serves the jobs of one sandbox, one after another, until init closes `link`. Each sandbox has
/// its own thread, so a job that floods the proxy delays no other job.
void listen_for_sandbox(Fd link, ProxyServices& services);

/// Answers a sandbox's first job with the fault `why`, instead of serving it.
void reject_sandbox(int link, const Fault& why);

}  // namespace ringfence
