#include "tools/serve/relay.hpp"

#include <array>
#include <utility>

#include "core/os/packet.hpp"

namespace ringfence {

bool ClientRelay::forward(const ReceivedLine& request) {
  constexpr std::size_t kMostUnsent = 1U << 20U;
  if (requests_.size() > kMostUnsent) return false;
  requests_.add(request.text, "\n");
  return true;
}

ClientRelay::Progress ClientRelay::advance(Outbox& to_client, bool has_room) {
  if (!socket_.send(requests_)) requests_.clear();
  if (!requests_.can_send() && std::exchange(must_shut_down_, false))
    shutdown(socket_.descriptor(), SHUT_WR);
  socket_.wait_for(has_room, requests_);
  if (!has_room || !socket_.take_readable()) return Progress::waiting;
  std::array<char, 64U << 10U> buffer;  // NOLINT(*-member-init): filled by recvmsg
  const auto packet = receive_packet(socket_.descriptor(), buffer, MSG_DONTWAIT);
  if (!packet && packet.error().code == EAGAIN) return Progress::waiting;
  if (!packet || packet->bytes.empty())
    return owed_.is_settled() ? Progress::ended : Progress::broken;
  to_client.relay(owed_.pass(packet->bytes));
  return Progress::more;
}

}  // namespace ringfence
