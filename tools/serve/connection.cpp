#include "tools/serve/connection.hpp"

#include <sys/socket.h>

#include <array>

namespace ringfence {
namespace {

/// With this many bytes unsent, events stay with the supervisor, which pauses the client's jobs.
constexpr std::size_t kMostUnsentEvents = 64U << 10U;
/// With this many bytes of answers unsent, we stop reading requests, as nothing else bounds them.
constexpr std::size_t kMostUnsentAnswers = 16U << 20U;
/// A request this long is decoded on another thread.
constexpr std::size_t kLongRequest = 32U << 10U;
constexpr int kStepsPerAdvance = 16;

}  // namespace

Connection::Connection(Service& service, Succession& succession, HandedClient client,
                       std::function<void()> wake)
    : service_(service),
      succession_(succession),
      wake_(std::move(wake)),
      socket_(std::make_unique<LineSocket>(service.supervisor(), std::move(client.socket), wake_)),
      inbox_(std::move(client.inbox)),
      requester_{&outbox_, wake_, client.history.process.has_our_network},
      conversation_(service, wake_, std::move(client.history)) {
  if (!client.relay) return;
  relay_ = std::make_unique<ClientRelay>(
      service.supervisor(), std::move(client.relay),
      OwedResults(std::move(client.live_ids), client.is_within_line), wake_);
  conversation_.ids_elsewhere = &relay_->live_ids();
  if (client.is_within_line) outbox_.expect_rest_of_line();
}

void Connection::drop() {
  socket_.reset();
  conversation_.ids_elsewhere = nullptr;
  relay_.reset();
  outbox_.clear();
  inbox_ = {};
  decoding_.reset();
  discard_request(held_);
  unread_since_.reset();
  succession_.forget(requester_);
  conversation_.client().cancel_all(run_ && run_->kills_on_close());
}

bool Connection::is_idle() const {
  return !conversation_.has_jobs() && !relay_ && outbox_.size() == 0 && inbox_.lines.empty();
}

bool Connection::is_over() const {
  if (!is_idle()) return false;
  return !socket_ || is_handed_over_ || (has_ended_ && !conversation_.awaits_exit());
}

bool Connection::awaits_hand_over() const {
  return succession_.takes_clients() && socket_ && !run_ && !has_ended_ && !is_handed_over_ &&
         !conversation_.awaits_exit() && !succession_.is_successor(requester_);
}

Duration Connection::unread_for() const {
  return unread_since_ ? clock_now() - *unread_since_ : Duration::zero();
}

Fd Connection::socket_for_last_event() const {
  // After a signal, a client that has had jobs just sees the connection end.
  const bool is_told = !service_.is_closing() || conversation_.awaits_exit() ||
                       !conversation_.history().has_had_job || run_;
  const bool listens = socket_ && !(run_ && run_->has_ended());
  return Fd(is_told && listens ? fcntl(socket_->descriptor(), F_DUPFD_CLOEXEC, 3) : -1);
}

bool Connection::takes_requests() const { return socket_ && answers_ < kMostUnsentAnswers; }

bool Connection::is_held_up() const { return outbox_.size() >= kMostUnsentEvents; }

Connection::Next Connection::advance() {
  if (socket_ && socket_->has_hung_up()) drop();
  if (takes_requests() && !socket_->receive(inbox_)) {
    constexpr const char* kWhy = "the server has no room for the descriptors that were sent";
    service_.log(std::string("a client is dropped: ") + kWhy + "; raise its ulimit -Hn");
    outbox_.add(error_event(std::nullopt, "refused", kWhy));
    send_what_fits();
    drop();
  }
  int steps = 0;
  while (steps < kStepsPerAdvance && take_request()) ++steps;
  if (inbox_.is_exhausted() && !std::exchange(has_ended_, true)) end_requests();
  if (run_ && socket_) {
    if (service_.is_replaced()) run_->refuse_if_unsubmitted();
    run_->advance();
  }
  bool has_more = relay_events();
  has_more |= pass_events_on();
  const bool was_held_up = is_held_up();
  const bool took_requests = takes_requests();
  send_what_fits();
  if (socket_) socket_->wait_for(takes_requests() && inbox_.wants_bytes(), outbox_);
  if (has_more || steps == kStepsPerAdvance || (held_ && conversation_.can_go_on()) ||
      (was_held_up && !is_held_up()) || took_requests != takes_requests())
    return Next::at_once;
  return held_ || conversation_.needs_polling() ? Next::each_iteration : Next::when_woken;
}

void Connection::end_requests() {
  // If the client died, cancel its jobs rather than give them a normal end of input. Poll for the
  // hang-up here, since the loop may not have reported it yet.
  if (pollfd link{socket_->descriptor(), 0, 0}; poll(&link, 1, 0) > 0) drop();
  conversation_.client().close_all_inputs();
  if (relay_) relay_->end_requests();
}

/// Returns true once `held_` has the next request.
bool Connection::decode_next() {
  if (decoding_) {
    auto decoded = decoding_->take();
    if (!decoded) return false;
    held_ = *decoded ? std::move(**decoded) : ClientRequest{.problem = decoded->error()};
    decoding_.reset();
    return true;
  }
  if (inbox_.lines.empty()) return false;
  const ReceivedLine& first = inbox_.lines.front();
  const Line line{.text = *first.text, .number = first.number, .too_long = first.too_long};
  if (line.text.size() < kLongRequest) {
    held_ = decode_request(line, service_.settings()->sandbox.defaults, service_.json());
    return true;
  }
  decoding_ = service_.pool().start<ClientRequest>(
      [line, text = first.text, settings = service_.settings()] {
        JsonReader json(kMostRequestValues);
        return decode_request(line, settings->sandbox.defaults, json);
      },
      wake_);
  return false;
}

/// Handles one request. Returns false if none is ready, or if the next one has to wait.
bool Connection::take_request() {
  if (!held_ && awaits_hand_over() && !inbox_.has_too_long()) hand_over();
  if (!takes_requests() || (!held_ && !decode_next())) return false;
  const std::size_t before = outbox_.size();
  if (!carry_out(*held_, inbox_.lines.front())) return false;
  answers_ += outbox_.size() - before;
  conversation_.history().has_made_request = true;
  discard_request(held_);
  inbox_.lines.pop_front();
  return true;
}

bool Connection::carry_out(ClientRequest& request, ReceivedLine& line) {
  if (request.op == ClientRequest::Op::run && !conversation_.history().has_made_request)
    run_ = std::make_unique<ServedRun>(service_, conversation_, wake_);
  if (run_) {
    run_->handle(request, std::move(line.descriptors));
    outbox_.add(run_->take_events());
    return true;
  }
  if (Succession::handles(request)) return succession_.handle(request, requester_);
  if (relay_ && request.names_own_job() && relay_->live_ids().contains(*request.id))
    return relay_->forward(line);
  auto answer = conversation_.handle(request, line.descriptors.numbers());
  if (answer) outbox_.add(std::move(*answer));
  return answer.has_value();
}

/// Gives the socket to the new server, and goes on with one end of a socket pair in its place.
void Connection::hand_over() {
  // The new server's answers would overtake those that go through the relay.
  send_what_fits();
  if (!socket_) return;
  HandedClient client{Fd(fcntl(socket_->descriptor(), F_DUPFD_CLOEXEC, 3))};
  std::array<int, 2> ends{};
  // Without descriptors to spare, it is tried again after the next request or in a moment.
  if (!client.socket || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return;
  client.relay.reset(ends[1]);
  socket_ = std::make_unique<LineSocket>(service_.supervisor(), Fd(ends[0]), wake_);
  client.history = conversation_.history();
  // The client's relative paths must not come to mean other files.
  if (client.history.origin.directory.empty())
    client.history.origin.directory = service_.settings()->directory;
  client.live_ids = conversation_.unreported_ids();
  if (relay_) client.live_ids.insert(relay_->live_ids().begin(), relay_->live_ids().end());
  client.is_within_line = outbox_.has_sent_part_of_line();
  client.inbox = std::exchange(inbox_, {});
  decoding_.reset();
  is_handed_over_ = true;
  succession_.hand_over(std::move(client));
}

/// Returns true if it should be called again at once.
bool Connection::relay_events() {
  if (!relay_) return false;
  const bool has_room = outbox_.sendable() < kMostUnsentEvents;
  const ClientRelay::Progress flow = relay_->advance(outbox_, has_room);
  if (flow == ClientRelay::Progress::broken) {
    service_.log(
        "a client is dropped, since the server that was replaced ended without the results of its "
        "jobs");
    drop();
  } else if (flow == ClientRelay::Progress::ended) {
    conversation_.ids_elsewhere = nullptr;
    relay_.reset();
  } else if (!has_room) {
    send_what_fits();
    return relay_ && outbox_.sendable() < kMostUnsentEvents;
  }
  return flow == ClientRelay::Progress::more;
}

/// Returns true if it should be called again at once.
bool Connection::pass_events_on() {
  std::string lines = conversation_.drained_events();
  if (run_) lines += run_->take_events();
  answers_ += lines.size();
  if (socket_) outbox_.add(std::move(lines));
  for (int step = 0; step < kStepsPerAdvance; ++step) {
    if (is_held_up()) return false;
    auto next = conversation_.next_event(socket_ != nullptr);
    if (!next) return false;
    if (!socket_) continue;
    if (!run_ || std::holds_alternative<Record>(*next->event)) outbox_.add(std::move(next->line));
    if (!run_) continue;
    run_->pass_on(*next->event);
    outbox_.add(run_->take_events());
  }
  return true;
}

void Connection::send_what_fits() {
  if (!socket_) return;
  const auto sent = socket_->send(outbox_);
  if (!sent) return drop();
  answers_ = std::min(answers_, outbox_.size());
  if (*sent > 0 || !unread_since_) unread_since_ = clock_now();
  if (!outbox_.can_send()) unread_since_.reset();
}

}  // namespace ringfence
