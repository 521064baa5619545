#include "uring/io/watched_sockets.hpp"

#include <sys/epoll.h>

namespace ringfence {
namespace {

/// How often a socket is asked directly, if there is no descriptor to spare for an epoll.
constexpr Duration kPollInterval = std::chrono::milliseconds(20);

bool wait_in_epoll(Fd& epoll, int socket, short events) {
  const int how = epoll ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  if (!epoll) epoll.reset(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{static_cast<std::uint32_t>(events), {}};
  if (epoll && epoll_ctl(epoll.get(), how, socket, &event) != 0) epoll.reset();
  return static_cast<bool>(epoll);
}

short events_now(int socket, short wanted) {
  pollfd request{socket, wanted, 0};
  poll(&request, 1, 0);
  return request.revents;
}

}  // namespace

void WatchedSockets::add(Fd socket, std::function<void(short)> on_ready) {
  Socket& added = sockets_.try_emplace(socket.get(), timers_).first->second;
  added.fd = std::move(socket);
  added.on_ready = std::move(on_ready);
}

void WatchedSockets::wait_for(int socket, short events) {
  if (std::exchange(sockets_.at(socket).wanted, events) != events) changed_.insert(socket);
}

void WatchedSockets::remove(int socket) {
  sockets_.at(socket).on_ready = nullptr;
  changed_.insert(socket);
}

void WatchedSockets::flush() {
  if (changed_.empty()) return;
  for (const int number : std::exchange(changed_, {})) update(number);
}

void WatchedSockets::update(int number) {
  const auto found = sockets_.find(number);
  if (found == sockets_.end()) return;
  Socket& socket = found->second;
  if (socket.waiting.in_flight()) {
    const bool is_outdated = !socket.on_ready || socket.wanted != socket.awaited;
    if (is_outdated && !std::exchange(socket.is_cancelled, true)) source_.cancel(socket.waiting);
  } else if (!socket.on_ready) {
    source_.close(std::move(socket.epoll));
    source_.close(std::move(socket.fd));
    sockets_.erase(found);
  } else if (socket.wanted) {
    start_wait(socket);
  }
}

void WatchedSockets::start_wait(Socket& socket) {
  socket.awaited = *socket.wanted;
  socket.is_cancelled = false;
  socket.retry.cancel();
  if (!socket.is_half_closed || (socket.awaited & POLLIN) != 0) {
    source_.await(socket.waiting, socket.fd.get(), socket.awaited,
                  [this, &socket](const Completion& done) { on_completion(socket, done.events); });
    return;
  }
  const auto ask = [this, &socket](auto&&... /*completion*/) {
    on_completion(socket, events_now(socket.fd.get(), socket.awaited));
  };
  if (wait_in_epoll(socket.epoll, socket.fd.get(), socket.awaited)) {
    source_.await_readable(socket.waiting, socket.epoll.get(), ask);
  } else {
    socket.retry.set(clock_now() + kPollInterval, ask);
  }
}

void WatchedSockets::on_completion(Socket& socket, short events) {
  if (!socket.on_ready) return update(socket.fd.get());
  socket.is_half_closed |= (events & POLLRDHUP) != 0;
  const auto news = static_cast<short>(events & (socket.wanted.value_or(0) | POLLHUP | POLLERR));
  if ((news & (POLLHUP | POLLERR)) != 0) socket.wanted.reset();
  // The next wait starts only in the next flush, after the owner has had time to read or write.
  changed_.insert(socket.fd.get());
  if (news != 0) socket.on_ready(news);
}

}  // namespace ringfence
