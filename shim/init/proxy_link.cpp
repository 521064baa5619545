#include "shim/init/proxy_link.hpp"

#include <sys/socket.h>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// This must be shorter than the supervisor's wait for an init that was told to stop.
constexpr Duration kProxyTimeout = std::chrono::seconds(20);
constexpr std::size_t kSocketsInMessage = 32;

Fault no_answer() { return {Stage::proxy, ETIMEDOUT, "ringfence-proxy has stopped answering"}; }

Fault gone_before_start() {
  return Fault{Stage::proxy, EPIPE,
               "ringfence-proxy keeps ending before a job starts; run it by hand to see why"}
      .of_sandbox();
}

}  // namespace

Fallible<ProxyLink> ProxyLink::create() {
  ProxyLink link;
  link.ends_ = RF_TRY(make_socket_pair());
  return link;
}

Fallible<> ProxyLink::send(int socket, std::string_view bytes, const std::vector<int>& fds,
                           StartWait& wait) {
  const Instant due = wait.now() + kProxyTimeout;
  while (true) {
    auto sent = send_message(socket, bytes, fds, MSG_DONTWAIT);
    const int code = sent ? 0 : sent.error().code;
    if (code == EPIPE || code == ECONNRESET) return gone_before_start();
    if (code != EAGAIN) return sent;
    if (wait.now() > due) return no_answer().of_sandbox();
    RF_CHECK(wait.pause({socket, POLLOUT, 0}));
  }
}

Fallible<ProxyAnswer> ProxyLink::receive_answer() {
  Message received = RF_TRY(receive_message(ends_.near.get()));
  auto answer = unpack<ProxyAnswer>(received.bytes);
  if (!answer) {
    return Fault{Stage::proxy, EPROTO,
                 "ringfence-proxy gave a malformed answer; install it from the same release"};
  }
  if (received.fds.size() == 2) trust_ = std::move(received.fds);
  return std::move(*answer);
}

Fallible<> ProxyLink::open(int control_socket, const Launch& launch, std::vector<Fd> sockets,
                           StartWait& wait) {
  state_ = State::broken;
  if (ends_.far) RF_CHECK(send(control_socket, {}, {ends_.far.get()}, wait));
  ends_.far.reset();
  ProxyJobStart opening{{.id = launch.audit_id, .key = launch.audit_key},
                        launch.gets_trust && trust_.empty()};
  for (const auto key : {&Job::allow, &Job::deny, &Job::allow_private})
    opening.job.*key = launch.job.*key;
  std::vector<int> fds;
  Fallible<> sent = Ok{};
  for (const Fd& socket : sockets) {
    if (sent && fds.size() == kSocketsInMessage)
      sent = send(ends_.near.get(), {}, std::exchange(fds, {}), wait);
    fds.push_back(socket.get());
  }
  if (sent) sent = send(ends_.near.get(), pack(opening), fds, wait);
  // On EPIPE, read on: a proxy that rejects the sandbox may have sent its reason before closing.
  if (!sent && sent.error().code != EPIPE) return sent;
  // Close init's copies, so that connections are refused if the proxy dies.
  sockets.clear();
  const Instant due = wait.now() + kProxyTimeout;
  do {
    RF_CHECK(wait.pause({ends_.near.get(), POLLIN, 0}));
    if (wait_for(ends_.near.get(), POLLIN, Duration::zero())) {
      const auto answer = receive_answer();
      if (!answer) return answer.error().code == EPIPE ? gone_before_start() : answer.error();
      if (!answer->error.empty()) return Fault{Stage::proxy, answer->code, answer->error};
      state_ = State::open;
      return Ok{};
    }
  } while (wait.now() < due);
  return no_answer().of_sandbox();
}

Fallible<ProxyAnswer> ProxyLink::close(bool delivers) {
  state_ = State::broken;
  const int link = ends_.near.get();
  const auto sent = send_message(link, pack(ProxyJobEnd{delivers}), {}, MSG_DONTWAIT);
  if (sent && !wait_for(link, POLLIN, kProxyTimeout)) return no_answer();
  auto answer = sent ? receive_answer() : sent.error();
  if (answer) state_ = State::idle;
  if (answer || (answer.error().code != EPIPE && answer.error().code != ECONNRESET)) return answer;
  return Fault{Stage::proxy, EPIPE,
               "ringfence-proxy died while the job ran, so its connections were cut; run it again"};
}

}  // namespace ringfence
