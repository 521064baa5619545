// Messages to and from the proxy. The supervisor holds the proxy's control socket, through which
// each sandbox passes one end of its own socket pair. On that pair, init announces the start and
// the end of each job, and the proxy answers each message.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/wire/packing.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

inline constexpr std::string_view kProxyName = "ringfence-proxy";

/// The SO_MARK on the packets that the proxy lets through. No job can set a mark.
inline constexpr unsigned kAdmittedMark = 1;

inline constexpr std::uint16_t kDnsPort = 53;

/// The first message on the control socket. The audit file, if any, is passed with it.
struct ProxySettings {
  std::string upstream;
  std::string audit_path;  ///< Used only in error messages.
};

/// Announces a job. If the sandbox has a new network, its sockets are passed too: one for DNS, a
/// raw one that sees SYNs for each address family, and a listener for each port. Those that do not
/// fit come before it, with empty messages.
struct ProxyJobStart {
  Job job;  ///< Only the id, the key and the network rules are sent.
  bool wants_trust = false;
};

struct ProxyJobEnd {
  bool delivers = false;  ///< Still forward the data that the job has already sent.
};

/// The proxy's reply. After `wants_trust`, a PEM file and a Java key store are passed with it.
struct ProxyAnswer {
  std::string error;  ///< Empty if all is well.
  int code = 0;
  std::vector<NetworkUse> network;
  std::vector<Denial> denied;
  std::string first_reason;  ///< The reason for the first entry of `denied`.
  std::string unreachable;   ///< Why the first unreachable allowed host was not reached.
};

void members(auto& each, Is<ProxySettings> auto& m) { all_of(each, m, m.upstream, m.audit_path); }
void members(auto& each, Is<ProxyJobStart> auto& m) {
  each(m.job.id, m.job.key, m.job.allow, m.job.deny, m.job.allow_private, m.wants_trust);
}
void members(auto& each, Is<ProxyJobEnd> auto& m) { all_of(each, m, m.delivers); }
void members(auto& each, Is<NetworkUse> auto& m) {
  all_of(each, m, m.host, m.port, m.allowed, m.count, m.bytes_sent, m.bytes_received);
}
void members(auto& each, Is<Denial> auto& m) { all_of(each, m, m.access, m.target, m.cure); }
void members(auto& each, Is<ProxyAnswer> auto& m) {
  all_of(each, m, m.error, m.code, m.network, m.denied, m.first_reason, m.unreachable);
}

}  // namespace ringfence
