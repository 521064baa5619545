#pragma once

#include "tools/serve/conversation.hpp"
#include "tools/serve/inbox.hpp"
#include "tools/serve/served_run.hpp"

namespace ringfence {

/// One client on a socket. It never waits, and does a bounded amount in each turn.
class Connection {
 public:
  /// The caller adds the socket to `epoll`.
  Connection(Service& service, Fd socket, int epoll);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close_socket(); }

  int socket() const { return socket_.get(); }
  /// Takes what epoll said of the socket.
  void note(std::uint32_t events);
  /// True if it should be called again at once. `buffer` is only borrowed.
  bool advance(std::span<char> buffer);
  /// What epoll is to wait for, beside the peer's leaving.
  std::uint32_t interest() const;
  /// Nothing is left to do or to say.
  bool is_over();
  /// Cancels its jobs. Their records go only to the results.
  void drop();

 private:
  void close_socket();
  bool takes_requests() const;
  bool take_request();
  void pass_events_on();
  void send_what_fits();
  std::size_t unsent() const { return out_.size() - sent_; }

  Service& service_;
  int epoll_;
  Fd socket_;  // Until the peer is gone.
  Conversation talk_;
  Inbox inbox_;
  std::optional<ClientRequest> held_;
  std::string out_;
  std::size_t sent_ = 0;
  std::size_t answers_ = 0;  // At most this much of what is unsent answers requests.
  std::unique_ptr<ServedRun> run_;
  std::optional<Duration> unread_since_;
  bool is_readable_ = true;
  bool is_writable_ = true;
  bool has_spoken_ = false;
  bool has_ended_ = false;
};

}  // namespace ringfence
