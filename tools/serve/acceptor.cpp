#include "tools/serve/acceptor.hpp"

#include "tools/serve/events.hpp"

namespace ringfence {
namespace {

constexpr int kAcceptsPerIteration = 4;
/// Each check takes a thread, and a burst of clients should not start hundreds.
constexpr std::size_t kMostChecks = 16;
constexpr Duration kCheckTimeout = std::chrono::seconds(10);
constexpr Duration kAcceptPause = std::chrono::milliseconds(50);
constexpr Duration kComplaintInterval = std::chrono::minutes(1);
/// A client needs 4 (a socket and three streams), so clients use at most half of the limit.
constexpr std::size_t kDescriptorsPerClient = 8;

}  // namespace

Acceptor::Acceptor(Service& service, Listener& listener,
                   std::function<void(Fd, ClientProcess)> on_client)
    : service_(service),
      listener_(listener),
      on_client_(std::move(on_client)),
      most_clients_(std::max<std::size_t>(
          static_cast<std::size_t>(getdtablesize()) / kDescriptorsPerClient, 1)) {}

Status Acceptor::start() {
  if (listener_.descriptor() < 0) return Ok{};
  Fd copy = RF_TRY(checked_fd(fcntl(listener_.descriptor(), F_DUPFD_CLOEXEC, 3), Stage::backend,
                              "watch the socket"));
  watch_.emplace(
      service_.supervisor().watch(copy.release(), [this](short) { is_readable_ = true; }));
  watch_->wait_for(POLLIN);
  return Ok{};
}

void Acceptor::advance() {
  if (std::exchange(has_checks_, false) ||
      (!is_idle() && unchecked_.front().deadline < clock_now()))
    take_checks();
  if (listener_.descriptor() < 0) {
    watch_.reset();
    resumes_at_.reset();
    return;
  }
  if (resumes_at_ && clock_now() >= *resumes_at_) resumes_at_.reset();
  if (std::exchange(is_readable_, false)) accept_some();
  watch_->wait_for(resumes_at_ || unchecked_.size() >= kMostChecks ? 0 : POLLIN);
}

void Acceptor::pause(const std::string& why) {
  const Duration now = clock_now();
  resumes_at_ = now + kAcceptPause;
  if (last_complaint_ && now - *last_complaint_ < kComplaintInterval) return;
  last_complaint_ = now;
  service_.log("new clients have to wait: " + why + "; raise the server's ulimit -Hn");
}

void Acceptor::accept_some() {
  for (int accepted = 0; accepted < kAcceptsPerIteration; ++accepted) {
    // At the limit, leave new clients in the backlog: running jobs need the other descriptors.
    if (service_.connections + unchecked_.size() >= most_clients_) {
      if (accepted == 0) pause("there are " + std::to_string(most_clients_) + " already");
      return;
    }
    Fd socket(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && errno != EAGAIN && is_shortage(errno)) pause(errno_text(errno));
    if (!socket) return;
    // The check looks at the client's root directory, which may lie on a file system that hangs.
    const auto shared = std::make_shared<Fd>(std::move(socket));
    auto check = service_.pool().start<ClientProcess>(
        [shared] { return check_client(shared->get()); }, [this] { has_checks_ = true; });
    unchecked_.push_back({shared, std::move(check), clock_now() + kCheckTimeout});
  }
}

void Acceptor::take_checks() {
  unchecked_.remove_if([this](Unchecked& each) {
    auto allowed = each.check.take();
    if (!allowed && each.deadline < clock_now())
      allowed = bad_input(
          "its root directory does not answer; check whether that file system is hanging");
    if (!allowed) return false;
    if (*allowed) {
      on_client_(std::move(*each.socket), **allowed);
      return true;
    }
    const std::string why = allowed->error().message;
    // A peer that has gone, as after a look at whether the server lives, is no fault.
    if (!wait_for(each.socket->get(), 0, Duration::zero()))
      service_.log("a client is refused: " + why);
    const std::string line = error_event(std::nullopt, "refused", "this client is refused: " + why);
    send(each.socket->get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(each.socket->get(), SHUT_RDWR);  // A check that hangs keeps it open.
    return true;
  });
}

std::vector<Fd> Acceptor::take_unchecked() {
  std::vector<Fd> sockets;
  for (Unchecked& each : unchecked_)
    sockets.emplace_back(fcntl(each.socket->get(), F_DUPFD_CLOEXEC, 3));
  unchecked_.clear();
  return sockets;
}

}  // namespace ringfence
