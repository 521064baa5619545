// What is said to the proxy, and by it. The supervisor holds its control socket, through which each
// sandbox sends one end of a link of its own. On that, each job is opened and closed, with an
// answer each.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

template <class Message>
std::string encode_proxy_message(const Message& message);
template <class Message>
std::optional<Message> decode_proxy_message(std::string_view bytes);

}  // namespace ringfence
