// The old server's side of a replacement. handover.hpp describes the messages.
#pragma once

#include "tools/serve/listener.hpp"
#include "tools/serve/request_decoder.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {

/// The connection on which a request of `Succession` came.
struct Requester {
  Outbox* outbox = nullptr;
  std::function<void()> wake;
  bool has_our_network = true;
  bool was_started_by_us = false;
};

class Succession {
 public:
  /// `on_started` gets the connection to a server that `reload` has started.
  Succession(Service& service, Listener& listener, std::function<void(Fd)> on_started)
      : service_(service), listener_(listener), on_started_(std::move(on_started)) {}

  static bool handles(const ClientRequest& request);
  /// Returns false if it must be called again with the same request.
  bool handle(const ClientRequest& request, const Requester& from);
  /// Call when a connection closes.
  void forget(const Requester& connection);
  /// Call in each iteration of the loop.
  void advance();

  /// Whether another server is preparing to take over, so that this one must not exit.
  bool is_under_way() const {
    return (successor_ != nullptr || is_starting_) && !service_.is_replaced();
  }
  bool is_successor(const Requester& connection) const { return successor_ == &connection; }
  bool takes_clients() const { return service_.is_replaced() && successor_ != nullptr; }
  void hand_over(HandedClient client);

 private:
  Status check_is_replaceable() const;
  Status offer(const Requester& from);
  Status take_over(const ClientRequest& request, const Requester& from);
  Result<bool> reload(const Requester& from);
  void go_on_alone();

  Service& service_;
  Listener& listener_;
  std::function<void(Fd)> on_started_;
  const Requester* successor_ = nullptr;
  std::optional<ServerLoad> reported_;
  std::set<const Requester*> awaiting_reload_;
  std::optional<Pending<Ok>> starting_;
  bool is_starting_ = false;  // From the start of a successor until it takes over or ends.
  bool is_alone_ = false;
};

}  // namespace ringfence
