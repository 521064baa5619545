#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <list>

#include "tools/io/peer.hpp"
#include "tools/serve/connection.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {
namespace {

constexpr int kAcceptsPerIteration = 8;
constexpr Duration kAcceptPause = std::chrono::milliseconds(50);

class SocketServer {
 public:
  SocketServer(Service& service, int listener, int epoll)
      : service_(service), listener_(listener), epoll_(epoll), buffer_(64U << 10U) {}

  Status run(Fd connection) {
    if (connection) RF_CHECK(add(std::move(connection)));
    if (listener_ >= 0) RF_CHECK(watch(EPOLL_CTL_ADD, listener_, EPOLLIN, nullptr));
    while (true) {
      if (service_.begins_to_close() && listener_ >= 0)
        epoll_ctl(epoll_, EPOLL_CTL_DEL, std::exchange(listener_, -1), nullptr);
      take_epoll_events();
      const bool has_more_to_do = advance_all();
      if (listener_ < 0 && clients_.empty()) return Ok{};
      if (accepts_again_at_ && !has_more_to_do) {
        service_.supervisor().poll(kAcceptPause);
      } else {
        service_.wait(has_more_to_do);
      }
    }
  }

 private:
  struct WatchedConnection {
    WatchedConnection(Service& service, Fd socket, int epoll, ClientProcess process)
        : connection(service, std::move(socket), epoll, process) {}

    Connection connection;
    std::uint32_t watched = EPOLLIN;
  };

  Status watch(int how, int socket, std::uint32_t events, WatchedConnection* client) const {
    epoll_event event{events, {.ptr = client}};
    return checked(epoll_ctl(epoll_, how, socket, &event), Stage::backend, "watch a socket");
  }

  Status add(Fd socket, ClientProcess process = {}) {
    WatchedConnection& client = clients_.emplace_back(service_, std::move(socket), epoll_, process);
    Status added = watch(EPOLL_CTL_ADD, client.connection.socket(), client.watched, &client);
    if (!added) clients_.pop_back();
    return added;
  }

  void take_epoll_events() {
    if (accepts_again_at_ && clock_now() >= *accepts_again_at_) {
      accepts_again_at_.reset();
      (void)watch(EPOLL_CTL_MOD, listener_, EPOLLIN, nullptr);
    }
    std::array<epoll_event, 256> events;  // NOLINT(*-member-init): filled by epoll_wait
    const int count = epoll_wait(epoll_, events.data(), events.size(), 0);
    for (const epoll_event& event :
         std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (event.data.ptr == nullptr) {
        accept_some();
      } else {
        static_cast<WatchedConnection*>(event.data.ptr)->connection.note(event.events);
      }
    }
  }

  void accept_some() {
    for (int accepted = 0; accepted < kAcceptsPerIteration; ++accepted) {
      // At the limit, leave new clients in the backlog: running jobs need the other descriptors.
      Fd socket(clients_.size() < most_clients_ ? accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)
                                                : -1);
      if (!socket) {
        if (clients_.size() < most_clients_ && !is_shortage(errno == EAGAIN ? 0 : errno)) return;
        accepts_again_at_ = clock_now() + kAcceptPause;
        (void)watch(EPOLL_CTL_MOD, listener_, 0, nullptr);
        return;
      }
      if (const auto allowed = check_client(socket.get()); allowed) {
        (void)add(std::move(socket), *allowed);
      } else {
        const std::string line = error_event(std::nullopt, "refused",
                                             "this client is refused: " + allowed.error().message);
        send(socket.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      }
    }
  }

  bool advance_all() {
    bool has_more_to_do = false;
    clients_.remove_if([&](WatchedConnection& client) {
      Connection& connection = client.connection;
      has_more_to_do |= connection.advance(buffer_);
      const std::uint32_t wanted = connection.interest();
      if (connection.socket() >= 0 && std::exchange(client.watched, wanted) != wanted &&
          !watch(EPOLL_CTL_MOD, connection.socket(), wanted, &client))
        connection.drop();
      return connection.is_over();
    });
    return has_more_to_do;
  }

  static std::size_t clients_that_fit() {
    // A client needs 4 (a socket and three streams), so clients use at most half of the limit.
    constexpr std::size_t kDescriptorsPerClient = 8;
    return std::max<std::size_t>(static_cast<std::size_t>(getdtablesize()) / kDescriptorsPerClient,
                                 1);
  }

  Service& service_;
  int listener_;
  int epoll_;
  std::vector<char> buffer_;
  std::list<WatchedConnection> clients_;
  std::size_t most_clients_ = clients_that_fit();
  std::optional<Duration> accepts_again_at_;
};

}  // namespace

Status serve_sockets(Service& service, int listener, Fd connection, int epoll) {
  service.supervisor().wake_on(epoll);
  return SocketServer(service, listener, epoll).run(std::move(connection));
}

}  // namespace ringfence
