#pragma once

#include <poll.h>

#include "ringfence/supervisor.hpp"
#include "tools/serve/inbox.hpp"
#include "tools/serve/outbox.hpp"

namespace ringfence {

/// A socket on the supervisor's loop, which makes a system call only when that can succeed.
class LineSocket {
 public:
  /// `wake` is called within the supervisor's `poll` when the socket is ready.
  LineSocket(Supervisor& supervisor, Fd socket, std::function<void()> wake)
      : watch_(supervisor.watch(socket.release(), [this, wake = std::move(wake)](short events) {
          ready_ = static_cast<short>(ready_ | events);
          wake();
        })) {}
  LineSocket(const LineSocket&) = delete;
  LineSocket& operator=(const LineSocket&) = delete;
  ~LineSocket() = default;

  int descriptor() const { return watch_.socket(); }
  /// The peer has closed its end. What it sent before can still be read.
  bool has_hung_up() const { return (ready_ & (POLLHUP | POLLERR)) != 0; }

  /// Whether a read may find something. After a read, only the next `wait_for` can tell again.
  bool take_readable() { return take(POLLIN); }
  /// False if descriptors were lost on the way.
  bool receive(Inbox& inbox) {
    return !inbox.wants_bytes() || !take_readable() || inbox.receive(descriptor());
  }
  /// Returns how many bytes were sent, or nothing if the socket has failed.
  std::optional<std::size_t> send(Outbox& outbox) {
    if (!outbox.can_send() || !take(POLLOUT)) return 0;
    const auto sent = outbox.send(descriptor());
    if (!outbox.can_send()) ready_ |= POLLOUT;
    return sent;
  }
  void wait_for(bool input, const Outbox& outbox) {
    if (!has_hung_up())
      watch_.wait_for(static_cast<short>((input ? POLLIN : 0) | (outbox.can_send() ? POLLOUT : 0)));
  }

 private:
  bool take(short event) {
    return (std::exchange(ready_, static_cast<short>(ready_ & ~event)) & event) != 0 ||
           has_hung_up();
  }

  short ready_ = POLLIN | POLLOUT;
  Watch watch_;
};

}  // namespace ringfence
