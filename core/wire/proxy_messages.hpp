// What is said to the proxy, and by it. The supervisor holds its control socket, through which each
// sandbox sends one end of a link of its own. On that, each job is opened and closed, with an
// answer each.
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

/// The proxy has it on the packets that it lets pass. No job can set one.
inline constexpr unsigned kAdmittedMark = 1;

/// The first through the control socket, with the audit file if there is one.
struct ProxySettings {
  std::string upstream;
  std::string audit_path;  ///< For messages.
};

/// If the sandbox has a new network, its sockets come along: DNS, a watcher for each family, and a
/// listener for each port.
struct ProxyJobStart {
  Job job;  ///< Its id, key and rules.
  bool wants_trust = false;
};

struct ProxyJobEnd {
  bool delivers = false;  ///< What the job has sent is still passed on.
};

/// To an opening that wants trust, it comes with a PEM file and a Java key store.
struct ProxyAnswer {
  std::string error;  ///< Empty if all is well.
  int code = 0;
  std::vector<NetworkUse> network;
  std::vector<Denial> denied;
  std::string first_reason;  ///< For the first of those.
  std::string mishap;        ///< Why an allowed host was not reached, for the first such.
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
  all_of(each, m, m.error, m.code, m.network, m.denied, m.first_reason, m.mishap);
}

}  // namespace ringfence
