#pragma once

#include "tools/serve/line_socket.hpp"
#include "tools/serve/owed_results.hpp"

namespace ringfence {

/// Joins a client that was handed over to the jobs that it still has in the old server. Requests
/// for those jobs go there, and all that the old server says goes to the client.
class ClientRelay {
 public:
  ClientRelay(Supervisor& supervisor, Fd socket, OwedResults owed, std::function<void()> wake)
      : socket_(supervisor, std::move(socket), std::move(wake)), owed_(std::move(owed)) {}

  const std::set<std::string>& live_ids() const { return owed_.ids(); }
  /// False if the request must wait, because the old server has not read the earlier ones.
  bool forward(const ReceivedLine& request);
  /// Passes on that the client sends no more requests.
  void end_requests() { must_shut_down_ = true; }

  enum class Progress : std::uint8_t { waiting, more, ended, broken };
  /// Reads from the old server only if `has_room`.
  Progress advance(Outbox& to_client, bool has_room);

 private:
  LineSocket socket_;
  Outbox requests_;
  OwedResults owed_;
  bool must_shut_down_ = false;
};

}  // namespace ringfence
