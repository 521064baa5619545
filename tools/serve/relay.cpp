#include "tools/serve/relay.hpp"

#include <array>
#include <utility>

#include "core/os/packet.hpp"
#include "core/support/json_reader.hpp"

namespace ringfence {

bool ClientRelay::forward(const ReceivedLine& request) {
  constexpr std::size_t kMostUnsent = 1U << 20U;
  if (requests_.size() > kMostUnsent) return false;
  requests_.add(request.text, "\n");
  return true;
}

/// Forgets each job whose `result` event begins in `bytes`. A record may be too large to parse.
/// Returns the bytes to pass on. The start of a line is kept until its id is whole: if the client
/// were handed over meanwhile, the next server would wait for a result whose start it never sees.
std::string ClientRelay::note_results(std::string_view bytes) {
  constexpr std::string_view kResult = R"({"event":"result","id":)";
  std::string ready;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, std::min(bytes.find('\n'), bytes.size()) + 1);
    bytes.remove_prefix(part.size());
    (skips_line_ ? ready : line_start_) += part;
    if (line_start_.size() > kResult.size()) {
      const std::string_view id = std::string_view(line_start_).substr(kResult.size());
      const bool is_result = line_start_.starts_with(kResult);
      const std::size_t length = is_result ? json_string_length(id) : 0;
      JsonReader json;
      if (const auto value = json.parse(length > 0 ? id.substr(0, length) : "0");
          value && value->string())
        live_ids_.erase(std::string(*value->string()));
      skips_line_ = !is_result || length > 0;
    }
    if (skips_line_ || part.ends_with('\n')) ready += std::exchange(line_start_, {});
    if (part.ends_with('\n')) skips_line_ = false;
  }
  return ready;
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
  if (!packet || packet->bytes.empty()) {
    const bool is_within_line = !line_start_.empty() || to_client.is_relaying_line();
    return live_ids_.empty() && !is_within_line ? Progress::ended : Progress::broken;
  }
  to_client.relay(note_results(packet->bytes));
  return Progress::more;
}

}  // namespace ringfence
