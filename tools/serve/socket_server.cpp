#include <malloc.h>

#include <deque>
#include <map>

#include "tools/serve/acceptor.hpp"
#include "tools/serve/connection.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

/// How long the clients may keep the loop from its deadlines.
constexpr Duration kTimeForClients = 1ms;
/// The interval for the checks that no event triggers.
constexpr Duration kTick = 100ms;
/// How long the server's end waits for a client that is not reading, after a signal and in a drain.
constexpr Duration kClosingTimeout = 3s;
constexpr Duration kDrainingTimeout = 30s;

class SocketServer {
 public:
  SocketServer(Service& service, Listener& listener)
      : service_(service),
        listener_(listener),
        succession_(service, listener,
                    [this](Fd socket) { add({std::move(socket)}).note_started_by_us(); }),
        acceptor_(service, listener, [this](Fd socket, ClientProcess process) {
          add({.socket = std::move(socket), .history = {process}});
        }) {}

  Result<std::vector<Fd>> run(Fd connection) {
    if (connection) add({std::move(connection)});
    RF_CHECK(acceptor_.start());
    while (true) {
      service_.handle_signals_and_faults();
      acceptor_.advance();
      advance_predecessor();
      if (clock_now() >= next_tick_) tick();
      advance_clients();
      succession_.advance();
      if (service_.is_replaced() && !std::exchange(has_seen_replacement_, true)) {
        acceptor_.advance();
        for (const auto& [number, client] : clients_) wake(number);
      }
      if (is_done()) return last_sockets();
      service_.wait(time_to_wait());
    }
  }

 private:
  struct Slot {
    std::unique_ptr<Connection> connection;
    bool is_queued = false;
  };

  Connection& add(HandedClient client) {
    const std::uint64_t number = ++last_number_;
    Slot& slot = clients_[number];
    slot.connection = std::make_unique<Connection>(service_, succession_, std::move(client),
                                                   [this, number] { wake(number); });
    service_.connections = clients_.size();
    wake(number);
    return *slot.connection;
  }

  void wake(std::uint64_t number) {
    const auto found = clients_.find(number);
    if (found != clients_.end() && !std::exchange(found->second.is_queued, true))
      ready_.push_back(number);
  }

  void advance_clients() {
    for (const std::uint64_t number : std::exchange(waiting_, {})) wake(number);
    const Duration end = clock_now() + kTimeForClients;
    for (std::size_t left = ready_.size(); left > 0 && clock_now() < end; --left) {
      const std::uint64_t number = ready_.front();
      ready_.pop_front();
      const auto found = clients_.find(number);
      if (found == clients_.end()) continue;
      found->second.is_queued = false;
      const Connection::Next next = found->second.connection->advance();
      has_runs_ |= found->second.connection->run() != nullptr;
      if (found->second.connection->is_over()) {
        clients_.extract(found);
        service_.connections = clients_.size();
        has_freed_memory_ = true;
      } else if (next == Connection::Next::at_once) {
        wake(number);
      } else if (next == Connection::Next::each_iteration) {
        waiting_.push_back(number);
      }
    }
  }

  void advance_predecessor() {
    if (service_.predecessor == nullptr) return;
    const auto lives =
        service_.predecessor->advance([this](HandedClient client) { add(std::move(client)); });
    if (lives && *lives) return;
    service_.forget_predecessor(lives ? Status(Ok{}) : lives.error());
  }

  std::optional<Duration> time_to_wait() const {
    if (!ready_.empty() ||
        (service_.predecessor != nullptr && service_.predecessor->has_more_to_do()))
      return Duration::zero();
    const bool needs_tick = has_freed_memory_ || has_runs_ || !waiting_.empty();
    return needs_tick || acceptor_.needs_polling() ? std::optional(kTick) : std::nullopt;
  }

  void tick() {
    const Duration now = clock_now();
    next_tick_ = now + kTick;
    if (const auto asked_at = service_.stop_asked_at()) drop_unreading_clients(*asked_at);
    for (const auto& [number, client] : clients_) {
      if (client.connection->awaits_hand_over()) wake(number);
    }
    free_starved_jobs();
    // It can take many milliseconds, so it waits until no deadline could fall meanwhile.
    if (has_freed_memory_ && now >= next_trim_ && service_.supervisor().stats().running == 0) {
      has_freed_memory_ = false;
      next_trim_ = now + 1s;
      malloc_trim(0);
    }
  }

  /// Drops the clients that alone keep the server from exiting, by not reading.
  void drop_unreading_clients(Duration stop_asked_at) {
    const ServerLoad load = service_.load();
    const bool is_closing = service_.is_closing();
    if (load.queued + load.running > 0 && !is_closing) return;
    for (const auto& [number, client] : clients_) {
      // The next server decides for the clients that it has taken over.
      if (client.connection->leads_to_successor() && !is_closing) continue;
      if (std::min(client.connection->unread_for(), clock_now() - stop_asked_at) <
          (is_closing ? kClosingTimeout : kDrainingTimeout))
        continue;
      service_.log("a client is dropped, since it does not read its last events");
      client.connection->drop();
      wake(number);
    }
  }

  /// A job whose input comes from a job that waits for a slot gives up its own. See pipelines.hpp.
  void free_starved_jobs() {
    std::vector<PipelineStage> stages;
    has_runs_ = false;
    for (const auto& [number, client] : clients_) {
      ServedRun* run = client.connection->run();
      has_runs_ |= run != nullptr;
      auto stage = run != nullptr ? run->pipeline_stage() : std::nullopt;
      if (!stage) continue;
      run->set_awaits_input(pipelines_.is_starved(stage->client));
      stages.push_back(std::move(*stage));
    }
    pipelines_.update(std::move(stages));
  }

  bool is_done() const {
    const bool listens = service_.settings()->listens;
    if (!service_.is_closing() && !service_.is_draining()) return !listens && clients_.empty();
    const bool may_wait = listens && !service_.is_closing();
    if (service_.predecessor != nullptr ||
        (may_wait && (succession_.is_under_way() || service_.has_unsaved_records() ||
                      (service_.is_replaced() && !acceptor_.is_idle()))))
      return false;
    return std::ranges::all_of(clients_, [](const auto& each) {
      return each.second.connection->is_idle() && !each.second.connection->awaits_hand_over();
    });
  }

  std::vector<Fd> last_sockets() {
    std::vector<Fd> sockets = listener_.close();
    std::ranges::move(acceptor_.take_unchecked(), std::back_inserter(sockets));
    for (const auto& [number, client] : clients_)
      sockets.push_back(client.connection->socket_for_last_event());
    return sockets;
  }

  Service& service_;
  Listener& listener_;
  Succession succession_;
  Acceptor acceptor_;
  std::deque<std::uint64_t> ready_;
  std::vector<std::uint64_t> waiting_;  // The clients that are advanced in each iteration.
  std::map<std::uint64_t, Slot> clients_;
  std::uint64_t last_number_ = 0;
  Duration next_tick_{};
  Duration next_trim_{};
  bool has_freed_memory_ = false;
  bool has_runs_ = false;
  bool has_seen_replacement_ = false;
  PipelineScanner pipelines_{service_.pool()};
};

}  // namespace

Result<std::vector<Fd>> serve_sockets(Service& service, Listener& listener, Fd connection) {
  return SocketServer(service, listener).run(std::move(connection));
}

}  // namespace ringfence
