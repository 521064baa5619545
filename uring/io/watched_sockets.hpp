#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "uring/io/timers.hpp"

namespace ringfence {

/// The sockets behind the public `Watch`. Only `flush` and the handlers touch the event source, so
/// the other methods may be called outside `poll`.
class WatchedSockets {
 public:
  WatchedSockets(EventSource& source, Timers& timers) : source_(source), timers_(timers) {}

  void add(Fd socket, std::function<void(short)> on_ready);
  void wait_for(int socket, short events);
  void remove(int socket);

  /// Starts, changes and ends the waits, as the calls since the last one ask.
  void flush();
  bool empty() const { return sockets_.empty(); }

 private:
  struct Socket {
    explicit Socket(Timers& timers) : retry(timers) {}

    Fd fd;
    std::function<void(short)> on_ready;  // Null once the socket is removed.
    std::optional<short> wanted;
    short awaited = 0;
    Operation waiting;
    bool is_cancelled = false;
    // io_uring reports POLLRDHUP unasked, so once the peer has shut down its sending side, a wait
    // on the socket would end at once. The wait is then on an epoll that holds only this socket.
    bool is_half_closed = false;
    Fd epoll;
    Timer retry;
  };

  void update(int number);
  void start_wait(Socket& socket);
  void on_completion(Socket& socket, short events);

  EventSource& source_;
  Timers& timers_;
  std::unordered_map<int, Socket> sockets_;
  std::unordered_set<int> changed_;
};

}  // namespace ringfence
