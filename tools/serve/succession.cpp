#include "tools/serve/succession.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "core/os/spawn_settings.hpp"
#include "tools/serve/events.hpp"

namespace ringfence {
namespace {

/// Tells systemd that the service goes on in another process.
void tell_systemd_of(pid_t successor) {
  std::string path = environment_variable("NOTIFY_SOCKET").value_or("");
  if (path.starts_with('@')) path[0] = '\0';
  const auto address = address_of_socket(path);
  if (path.empty() || !address) return;
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const std::string message = "MAINPID=" + std::to_string(successor);
  sendto(socket.get(), message.data(), message.size(), MSG_NOSIGNAL, as_general(*address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

/// The process forks at once and its first half exits, so that the new server is not our child.
Status start_successor(Words words, const Fd& connection) {
  words.insert(words.end(), {"--predecessor", std::to_string(connection.get())});
  SpawnSettings settings;
  settings.place(connection.get(), connection.get());
  waitpid(RF_TRY(settings.spawn(words[0], words)), nullptr, 0);
  return Ok{};
}

Result<Fd> copy_of(int socket) {
  return checked_fd(fcntl(socket, F_DUPFD_CLOEXEC, 3), Stage::submit, "copy a socket");
}

}  // namespace

bool Succession::handles(const ClientRequest& request) {
  using Op = ClientRequest::Op;
  constexpr std::array kOurs{Op::reload, Op::replace, Op::take_over, Op::held, Op::shut_down};
  return !request.problem && std::ranges::count(kOurs, request.op) > 0;
}

bool Succession::handle(const ClientRequest& request, const Requester& from) {
  using Op = ClientRequest::Op;
  Status done = Ok{};
  if (request.op == Op::reload) {
    const Result<bool> is_over = reload(from);
    if (is_over && !*is_over) return false;
    awaiting_reload_.erase(&from);
    if (is_over) from.outbox->add(plain_event("reloaded"));
    if (!is_over) done = is_over.error();
  } else if (request.op == Op::replace) {
    done = offer(from);
  } else if (!is_successor(from)) {
    done = bad_input("'replace' must come first");
  } else if (request.op == Op::take_over) {
    done = take_over(request, from);
  } else if (request.op == Op::held) {
    service_.sharing.confirm(request.claim_number, request.held);
    service_.supervisor().set_reserved(service_.sharing.unavailable());
  } else {
    service_.shut_down("the server that replaced it is stopping");
  }
  if (!done) from.outbox->add(error_event(std::nullopt, done.error()));
  return true;
}

Status Succession::check_is_replaceable() const {
  if (!service_.settings()->listens)
    return bad_input("only a server that listens on a socket can be replaced");
  if (service_.is_closing()) return Fault{Stage::submit, ESHUTDOWN, "the server is shutting down"};
  if (service_.is_replaced() || successor_ != nullptr)
    return Fault{Stage::submit, EAGAIN, "another server is replacing this one already"};
  return Ok{};
}

Status Succession::offer(const Requester& from) {
  RF_CHECK(check_is_replaceable());
  if (!from.has_our_network)
    return bad_input("it is in another network namespace; start the new server in that one");
  // systemd would take the old server's exit for the service's end, and start a third.
  if (listener_.is_socket_activated() && environment_variable("INVOCATION_ID") &&
      !from.was_started_by_us)
    return bad_input("systemd runs it; use systemctl reload, or ringfence ctl reload");
  ForeignFiles socket;
  socket.add(RF_TRY(copy_of(listener_.descriptor())));
  const ServerJournal* journal = service_.journal();
  const Offer offer{listener_.path(), listener_.is_socket_activated(),
                    journal != nullptr ? journal->path() : "", service_.settings()->open_files,
                    service_.settings()->caps.describe()};
  from.outbox->add(std::make_shared<std::string>(offer_event(offer)), {}, std::move(socket));
  successor_ = &from;
  return Ok{};
}

Status Succession::take_over(const ClientRequest& request, const Requester& from) {
  if (service_.is_closing()) return Fault{Stage::submit, ESHUTDOWN, "the server is shutting down"};
  if (from.was_started_by_us) tell_systemd_of(request.pid);
  listener_.give_away();
  service_.note_replaced(request.pid);
  advance();
  return Ok{};
}

/// Returns true once the new server has taken over.
Result<bool> Succession::reload(const Requester& from) {
  if (awaiting_reload_.contains(&from) || is_starting_) {
    awaiting_reload_.insert(&from);
    if (service_.is_replaced() || is_starting_) return service_.is_replaced();
    return Fault{Stage::submit, EINVAL,
                 "the new server did not start, so the old one goes on; its log says why"};
  }
  RF_CHECK(check_is_replaceable());
  if (service_.is_draining())
    return bad_input("the server is draining; to undo that, start another with serve --replace");
  std::array<int, 2> ends{};
  RF_CHECK(checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), Stage::helper,
                   "make a socket pair"));
  on_started_(Fd(ends[0]));
  service_.log("reloading: starting " + service_.settings()->command_line[0]);
  starting_ = service_.pool().start<Ok>(
      [words = service_.settings()->command_line, far = std::make_shared<Fd>(ends[1])] {
        return start_successor(words, *far);
      },
      [] {});
  is_starting_ = true;
  awaiting_reload_.insert(&from);
  return false;
}

void Succession::forget(const Requester& connection) {
  awaiting_reload_.erase(&connection);
  if (connection.was_started_by_us) is_starting_ = false;
  if (is_successor(connection)) successor_ = nullptr;
}

void Succession::advance() {
  if (const auto started = starting_ ? starting_->take() : std::nullopt) {
    if (!*started) service_.log(started->error().message);
    starting_.reset();
  }
  if (service_.is_replaced() && successor_ == nullptr) return go_on_alone();
  // Only the latest load matters, so none is added while the successor has yet to read another.
  if (!takes_clients() || (reported_ && successor_->outbox->size() > 0)) return;
  ServerLoad load = service_.load();
  load.claim = service_.sharing.claim(service_.supervisor().wanted());
  load.claim_number = service_.sharing.claim_number();
  if (!reported_ || reported_->claim_number != load.claim_number)
    service_.supervisor().set_reserved(service_.sharing.unavailable());
  if (load == reported_) return;
  successor_->outbox->add(load_event(reported_.emplace(std::move(load))));
  successor_->wake();
}

/// No later server knows of this one any more.
void Succession::go_on_alone() {
  if (service_.is_closing()) return;
  if (!std::exchange(is_alone_, true))
    service_.log("the server that replaced this one has gone, so ctl cannot reach this one's jobs");
  if (service_.sharing.claim(service_.supervisor().wanted()) != Reservation())
    service_.shut_down("a later server could give out the resources that its jobs hold");
}

void Succession::hand_over(HandedClient client) {
  send_client(std::move(client), *successor_->outbox);
  successor_->wake();
}

}  // namespace ringfence
