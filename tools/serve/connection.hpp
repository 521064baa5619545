#pragma once

#include "tools/serve/conversation.hpp"
#include "tools/serve/inbox.hpp"
#include "tools/serve/served_run.hpp"

namespace ringfence {

/// One client on a socket. It never blocks, and each `advance` does a bounded amount of work.
class Connection {
 public:
  /// The caller adds the socket to `epoll`.
  Connection(Service& service, Fd socket, int epoll, ClientProcess process);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close_socket(); }

  int socket() const { return socket_.get(); }
  /// Records the events that epoll reported for the socket.
  void note(std::uint32_t events);
  /// Reads, handles and sends what it can, reading through `buffer`. True if more work is ready.
  bool advance(std::span<char> buffer);
  /// The events for epoll to wait for. It always reports a hang-up as well.
  std::uint32_t interest() const;
  /// Whether nothing is left to do or to send, so that the connection can be destroyed.
  bool is_over();
  /// Closes the socket and cancels the client's jobs. Their records still go to the results file.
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
  Fd socket_;  // Closed once the peer is gone.
  Conversation conversation_;
  Inbox inbox_;
  std::optional<ClientRequest> held_;
  std::string out_;
  std::size_t sent_ = 0;
  std::size_t answers_ = 0;  // An upper bound on the unsent bytes that are answers to requests.
  std::unique_ptr<ServedRun> run_;
  std::optional<Duration> unread_since_;
  bool is_readable_ = true;
  bool is_writable_ = true;
  bool has_handled_request_ = false;
  bool has_ended_ = false;
};

}  // namespace ringfence
