// How `serve --replace` takes over from a live server. The new server connects as a client, and
// that connection stays open until the old one exits. This file has the messages on it; the old
// server's side is succession.hpp, and the new one's is predecessor.hpp.
//
//   new: replace     old: an `offer` event, with the listening socket
//   (The new server sets itself up. If it fails, the old one has changed nothing.)
//   new: take_over   old: stops accepting, and from then on admits no job
//                    old: a `load` event, now and whenever its jobs or their resources change
//                    old: a `client` event for each connection that could still submit a job
//   new: held        (resource_sharing.hpp explains this, and the claim in each `load`)
//   new: ps, cancel, drain and shut_down, to pass on what an operator asks for
//                    old: a `closed` event, when it exits
//
// A connection that is handed over may have jobs in the old server. The old server goes on talking
// about those on a socket pair, and the new one relays that to the client (relay.hpp).
//
// Servers of different releases exchange these messages, so only add to them.
#pragma once

#include <set>

#include "core/support/json_reader.hpp"
#include "ringfence/supervisor.hpp"
#include "tools/io/peer.hpp"
#include "tools/serve/inbox.hpp"
#include "tools/serve/outbox.hpp"

namespace ringfence {

struct Offer {
  std::string socket_path;
  bool is_socket_activated = false;  ///< The socket file is systemd's, and no server may remove it.
  std::string journal_path;
  std::uint64_t open_files = 0;
  std::vector<std::string> caps;  ///< As KEY=VALUE.
};
std::string offer_event(const Offer& offer);
Offer parse_offer(JsonValue event);

/// What is left in the old server, and in those that it replaced.
struct ServerLoad {
  std::uint64_t last_number = 0;
  std::size_t queued = 0;
  std::size_t running = 0;
  Reservation claim;
  std::uint64_t claim_number = 0;
  std::size_t unsaved = 0;
  std::optional<std::string> journal_error;
  bool operator==(const ServerLoad&) const = default;
};
std::string load_event(const ServerLoad& load);
ServerLoad parse_load(JsonValue event);

std::string held_request(std::uint64_t claim_number, const Reservation& held);
/// Reads the keys that a `load` event and a `held` request share.
Reservation parse_reservation(JsonValue object);

/// What a server remembers of a client between two requests.
struct ClientHistory {
  ClientProcess process;
  ClientOptions origin;  ///< What `hello` said.
  std::uint64_t submits = 0;
  bool has_made_request = false;
  bool has_had_job = false;
};

struct HandedClient {
  Fd socket;
  Fd relay;
  ClientHistory history;
  std::set<std::string> live_ids;  ///< Its jobs in the old server.
  bool is_within_line = false;     ///< It has got only the start of an event.
  Inbox inbox;                     ///< What the old server has read from it, and not handled.
};
/// Adds a `client` event, and then the lines of the inbox.
void send_client(HandedClient client, Outbox& outbox);

/// Puts a `HandedClient` together from the lines that `send_client` made.
class ClientReceiver {
 public:
  Status begin(JsonValue event, ForeignFiles descriptors);
  bool is_receiving() const { return client_.has_value(); }
  /// Returns the client once this was its last line.
  std::optional<HandedClient> add(ReceivedLine line);

 private:
  std::optional<HandedClient> client_;
  std::deque<std::uint64_t> line_numbers_;
};

}  // namespace ringfence
