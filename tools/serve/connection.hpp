#pragma once

#include "tools/serve/relay.hpp"
#include "tools/serve/served_run.hpp"
#include "tools/serve/succession.hpp"

namespace ringfence {

/// One client on a socket. It never blocks, and each `advance` does a bounded amount of work.
class Connection {
 public:
  /// When `advance` should be called next, if `wake` is not called before.
  enum class Next : std::uint8_t { when_woken, each_iteration, at_once };

  /// A client that is new has only its `socket`, and the `process` in its `history`.
  Connection(Service& service, Succession& succession, HandedClient client,
             std::function<void()> wake);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { succession_.forget(requester_); }

  void note_started_by_us() { requester_.was_started_by_us = true; }
  /// Reads, handles and sends what it can.
  Next advance();
  /// Whether it has no job, and nothing left to do or to send.
  bool is_idle() const;
  /// Whether it can be destroyed.
  bool is_over() const;
  /// Whether it still has to be handed to the server that has replaced this one.
  bool awaits_hand_over() const;
  /// Whether its events go to that server, and no longer straight to a client.
  bool leads_to_successor() const {
    return is_handed_over_ || succession_.is_successor(requester_);
  }
  /// How long the client has taken nothing of what waits for it.
  Duration unread_for() const;
  /// Closes the socket and cancels the client's jobs. Their records still go to the results file.
  void drop();
  /// Returns a copy of the socket, if the client should get a `closed` event at the server's end.
  Fd socket_for_last_event() const;
  ServedRun* run() { return run_.get(); }

 private:
  bool takes_requests() const;
  bool is_held_up() const;
  bool decode_next();
  bool take_request();
  bool carry_out(ClientRequest& request, ReceivedLine& line);
  void hand_over();
  void end_requests();
  bool relay_events();
  bool pass_events_on();
  void send_what_fits();

  Service& service_;
  Succession& succession_;
  std::function<void()> wake_;
  std::unique_ptr<LineSocket> socket_;  // Null once the peer is gone.
  Inbox inbox_;
  Outbox outbox_;
  Requester requester_;
  Conversation conversation_;
  std::unique_ptr<ClientRelay> relay_;
  std::unique_ptr<ServedRun> run_;
  // These two are for the first line of the inbox, which stays there until it has been handled.
  std::optional<Pending<ClientRequest>> decoding_;
  std::optional<ClientRequest> held_;
  std::optional<Duration> unread_since_;
  std::size_t answers_ = 0;  // An upper bound on the unsent bytes that are answers to requests.
  bool has_ended_ = false;
  bool is_handed_over_ = false;
};

}  // namespace ringfence
