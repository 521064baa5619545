#pragma once

#include <vector>

#include "core/os/packet.hpp"
#include "core/wire/proxy_messages.hpp"
#include "shim/spawn/start_wait.hpp"

namespace ringfence {

/// A sandbox's connection to the proxy. It is never replaced, so the sandbox ends with that proxy.
class ProxyLink {
 public:
  /// Call before entering the private network, where these sockets would look like a job's.
  static Fallible<ProxyLink> create();

  /// Sends the proxy a job's rules, and waits until they are in force.
  Fallible<> open(int control_socket, const Launch& launch, std::vector<Fd> sockets,
                  StartWait& wait);
  /// Ends the job's connections, and returns the proxy's account of them. With `delivers`, data
  /// that the job has already sent is still passed on.
  Fallible<ProxyAnswer> close(bool delivers);
  /// Whether the next job can be opened.
  bool is_idle() const { return state_ == State::idle; }
  bool is_open() const { return state_ == State::open; }
  /// The proxy's PEM file and Java key store. Empty until a job has needed them.
  std::span<const Fd> trust() const { return trust_; }

 private:
  enum class State : std::uint8_t { idle, open, broken };

  Fallible<> send(int socket, std::string_view bytes, const std::vector<int>& fds, StartWait& wait);
  Fallible<ProxyAnswer> receive_answer();

  SocketPair ends_;  // The far end is closed once it has been sent to the proxy.
  std::vector<Fd> trust_;
  State state_ = State::idle;
};

}  // namespace ringfence
