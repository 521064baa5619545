#include "tools/serve/connection.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

namespace ringfence {
namespace {

/// With this many bytes unsent, events stay with the supervisor, which pauses the client's jobs.
constexpr std::size_t kMostUnsentEvents = 256U << 10U;
/// With this many bytes of answers unsent, we stop reading requests, as nothing else bounds them.
constexpr std::size_t kMostUnsentAnswers = 16U << 20U;
constexpr int kStepsPerIteration = 16;
/// How long a shutdown waits for a client that is not reading.
constexpr Duration kClosingTimeout = std::chrono::seconds(3);

}  // namespace

Connection::Connection(Service& service, Fd socket, int epoll, ClientProcess process)
    : service_(service),
      epoll_(epoll),
      socket_(std::move(socket)),
      conversation_(service, process),
      inbox_(service.settings().defaults,
             [&supervisor = service.supervisor()] { supervisor.wake(); }) {}

void Connection::note(std::uint32_t events) {
  is_readable_ |= (events & EPOLLIN) != 0;
  is_writable_ |= (events & EPOLLOUT) != 0;
  if ((events & (EPOLLHUP | EPOLLERR)) != 0) drop();
}

void Connection::close_socket() {
  // close() leaves the socket in epoll while a new launcher, or the peer's parent, has a copy.
  if (socket_) epoll_ctl(epoll_, EPOLL_CTL_DEL, socket_.get(), nullptr);
  socket_.reset();
}

void Connection::drop() {
  close_socket();
  out_.clear();
  sent_ = 0;
  conversation_.client().cancel_all(run_ && run_->kills_on_close());
}

bool Connection::takes_requests() const { return socket_ && answers_ < kMostUnsentAnswers; }

std::uint32_t Connection::interest() const {
  return (takes_requests() && !held_ && inbox_.wants_bytes() ? EPOLLIN : 0U) |
         (unsent() > 0 ? EPOLLOUT : 0U);
}

bool Connection::is_over() {
  if (conversation_.client().live() > 0 || unsent() > 0) return false;
  if (inbox_.is_decoding()) return !socket_ && inbox_.next_request();
  return !socket_ || has_ended_ || service_.is_closing();
}

bool Connection::advance(std::span<char> buffer) {
  if (is_readable_ && (interest() & EPOLLIN) != 0) {
    is_readable_ = false;
    if (!inbox_.receive(socket_.get(), buffer)) {
      out_ += error_event(std::nullopt, "refused",
                          "the server has no room for the descriptors that were sent");
      send_what_fits();
      drop();
    }
  }
  int steps = 0;
  while (steps < kStepsPerIteration && takes_requests() && take_request()) ++steps;
  if (!held_ && inbox_.is_exhausted() && !std::exchange(has_ended_, true)) {
    // If the client died, cancel its jobs rather than give them a normal end of input. Poll for the
    // hang-up here, since epoll may not have reported it yet.
    if (pollfd link{socket_.get(), 0, 0}; poll(&link, 1, 0) > 0) drop();
    conversation_.client().close_all_inputs();
  }
  pass_events_on();
  const bool was_held_up = unsent() >= kMostUnsentEvents || !takes_requests();
  send_what_fits();
  if (service_.is_closing() && unread_since_ && clock_now() - *unread_since_ > kClosingTimeout)
    drop();
  return steps == kStepsPerIteration || (was_held_up && unsent() == 0 && socket_) ||
         (conversation_.client().has_event() && unsent() == 0 && service_.takes_records());
}

/// Handles one request. Returns false if none is ready, or if the next one has to wait.
bool Connection::take_request() {
  if (!held_) held_ = inbox_.next_request();
  if (!held_) return false;
  std::vector<Fd> passed = inbox_.take_descriptors();
  if (held_->op == ClientRequest::Op::run && !has_handled_request_)
    run_ = std::make_unique<ServedRun>(service_, conversation_, out_);
  if (run_) {
    const std::size_t before = out_.size();
    run_->handle(*held_, std::move(passed));
    answers_ += out_.size() - before;
  } else if (const auto answer = conversation_.handle(*held_, passed)) {
    out_ += *answer;
    answers_ += answer->size();
  } else {
    return false;
  }
  has_handled_request_ = true;
  held_.reset();
  return true;
}

void Connection::pass_events_on() {
  if (run_ && socket_) run_->pass_on_stop();
  if (const std::string lines = conversation_.drained_events(); socket_) {
    out_ += lines;
    answers_ += lines.size();
  }
  while (unsent() < kMostUnsentEvents) {
    const auto event = conversation_.next_event();
    if (!event) return;
    if (!socket_) continue;
    if (run_) {
      run_->pass_on(*event);
    } else {
      (out_ += to_json(*event)) += '\n';
    }
  }
}

void Connection::send_what_fits() {
  if (unsent() == 0 || !is_writable_) return;
  const ssize_t count =
      send(socket_.get(), out_.data() + sent_, unsent(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN && errno != EINTR && errno != ENOBUFS) return drop();
  sent_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  answers_ = std::min(answers_, unsent());
  is_writable_ = unsent() == 0;
  if (count > 0 || !unread_since_) unread_since_ = clock_now();
  if (is_writable_) unread_since_.reset();
  if (sent_ < unsent()) return;
  out_.erase(0, std::exchange(sent_, 0));
  if (out_.empty() && out_.capacity() > 4 * kMostUnsentEvents) out_.shrink_to_fit();
}

}  // namespace ringfence
