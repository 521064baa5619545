#pragma once

#include <set>

#include "tools/serve/line_socket.hpp"

namespace ringfence {

/// Joins a client that was handed over to the jobs that it still has in the old server. Requests
/// for those jobs go there, and all that the old server says goes to the client.
class ClientRelay {
 public:
  ClientRelay(Supervisor& supervisor, Fd socket, std::set<std::string> live_ids,
              std::function<void()> wake)
      : socket_(supervisor, std::move(socket), std::move(wake)), live_ids_(std::move(live_ids)) {}

  const std::set<std::string>& live_ids() const { return live_ids_; }
  /// False if the request must wait, because the old server has not read the earlier ones.
  bool forward(const ReceivedLine& request);
  /// Passes on that the client sends no more requests.
  void end_requests() { must_shut_down_ = true; }

  enum class Progress : std::uint8_t { waiting, more, ended, broken };
  /// Reads from the old server only if `has_room`.
  Progress advance(Outbox& to_client, bool has_room);

 private:
  std::string note_results(std::string_view bytes);

  LineSocket socket_;
  Outbox requests_;
  std::set<std::string> live_ids_;
  std::string line_start_;  // The current line, while its id is not yet whole.
  bool skips_line_ = false;
  bool must_shut_down_ = false;
};

}  // namespace ringfence
