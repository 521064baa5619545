// The entry point of `ringfence-proxy`. See listener.hpp for an overview.
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/os/packet.hpp"
#include "core/os/thread.hpp"
#include "core/support/try.hpp"
#include "core/wire/protocol.hpp"
#include "shim/proxy/listener.hpp"
#include "shim/proxy/self_confinement.hpp"

namespace ringfence {
namespace {

void make_room_for_connections() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512U << 10U);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

Fallible<std::unique_ptr<ProxyServices>> set_up(std::string_view version) {
  Message received = RF_TRY(receive_message(kChannelFd));
  const auto settings = unpack<ProxySettings>(received.bytes);
  if (version != std::to_string(kProtocolVersion) || !settings) {
    return Fault{
        Stage::proxy, EPROTO,
        "ringfence-proxy is of another release than this ringfence; install both from one"};
  }
  // An SSL_CERT_FILE that cannot be read is ignored, as OpenSSL itself does.
  auto callers_pem = read_file(AT_FDCWD, environment_variable("SSL_CERT_FILE").value_or(""));
  std::unique_ptr<ProxyServices> services(new ProxyServices{
      {received.fds.empty() ? Fd() : std::move(received.fds[0]), settings->audit_path},
      Authority(callers_pem ? std::move(*callers_pem) : "")});
  if (!settings->upstream.empty()) services->upstream = *UpstreamProxy::parse(settings->upstream);
  make_room_for_connections();
  RF_CHECK(confine_proxy());
  return services;
}

/// If set-up failed, the proxy keeps running, so that it can tell each job why.
[[noreturn]] void serve_sandboxes(Fallible<std::unique_ptr<ProxyServices>> services) {
  std::array fds{pollfd{kChannelFd, POLLIN, 0}, pollfd{kSupervisorFd, POLLIN, 0}};
  while (wait_or_exit(fds, std::nullopt) == 0 || fds[1].revents == 0) {
    if (fds[0].revents == 0) continue;
    auto received = receive_message(kChannelFd);
    if (!received && received.error().code != EMFILE) break;
    if (!received || received->fds.empty()) continue;
    const auto link = std::make_shared<Fd>(std::move(received->fds[0]));
    auto thread =
        services
            ? start_thread([link, &services] { listen_for_sandbox(std::move(*link), **services); })
            : services.error();
    if (thread) {
      thread->detach();
    } else {
      reject_sandbox(link->get(), thread.error());
    }
  }
  // Returning would destroy objects that the other threads still use.
  _exit(0);
}

}  // namespace
}  // namespace ringfence

int main(int argc, char** argv) {
  using namespace ringfence;
  if (argc != 2 || fcntl(kSupervisorFd, F_GETFD) < 0) {
    (void)write_all(
        STDERR_FILENO,
        "ringfence-proxy " RINGFENCE_VERSION
        ": ringfence starts this itself, for jobs with --allow; see network.md in the manual\n");
    return 2;
  }
  prctl(PR_SET_NAME, kProxyName.data());
  shed_inherited_state(kSupervisorFd + 1);
  serve_sandboxes(set_up(argv[1]));
}
