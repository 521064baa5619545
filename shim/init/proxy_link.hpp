#pragma once

#include <vector>

#include "core/os/packet.hpp"
#include "core/wire/proxy_messages.hpp"
#include "shim/init/channel.hpp"

namespace ringfence {

/// A sandbox's link to the proxy. A sandbox has one for life, and so ends with that proxy.
class ProxyLink {
 public:
  /// Call before the sandbox has a network of its own, among whose sockets these would count.
  static Fallible<ProxyLink> create();

  /// Puts a job's rules in force.
  Fallible<> open(int control_socket, const Launch& launch, std::vector<Fd> sockets,
                  StartWait& wait);
  /// Ends its connections. An error means that they cannot be accounted for.
  Fallible<ProxyAnswer> close(bool delivers);
  /// Whether the next job can be opened.
  bool is_idle() const { return state_ == State::idle; }
  bool is_open() const { return state_ == State::open; }
  /// Empty until a job has wanted them.
  std::span<const Fd> trust() const { return trust_; }

 private:
  enum class State : std::uint8_t { idle, open, broken };

  Fallible<> send(int socket, std::string_view bytes, const std::vector<int>& fds, StartWait& wait);
  Fallible<ProxyAnswer> receive_answer();

  SocketPair ends_;  // The far one until the proxy has it.
  std::vector<Fd> trust_;
  State state_ = State::idle;
};

}  // namespace ringfence
