#include "uring/sandboxes/proxy_process.hpp"

#include <sys/socket.h>

#include <csignal>

#include "core/egress/upstream.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/wire/protocol.hpp"
#include "uring/sandboxes/helper_programs.hpp"

namespace ringfence {
namespace {

/// The proxy parses untrusted traffic, so it gets no variable that could hold the caller's secrets.
std::vector<std::string> environment_for_proxy() {
  std::vector<std::string> entries = current_environment();
  std::erase_if(entries, [](const std::string& entry) {
    return !is_among(entry.substr(0, entry.find('=')),
                     "SSL_CERT_FILE SSL_CERT_DIR LOCALDOMAIN RES_OPTIONS LD_LIBRARY_PATH "
                     "ASAN_OPTIONS TSAN_OPTIONS UBSAN_OPTIONS");
  });
  return entries;
}

}  // namespace

Fallible<ProxyProcess::Settings> ProxyProcess::Settings::of(const Options& options,
                                                            const ShimCommand& shim) {
  Settings settings{shim.path, {options.upstream_proxy, options.audit}};
  if (!options.upstream_proxy.empty()) {
    const auto upstream = UpstreamProxy::parse(options.upstream_proxy);
    if (!upstream) return Fault{Stage::input, EINVAL, upstream.error().message};
  }
  if (options.audit.empty()) return settings;
  auto audit = open_at(AT_FDCWD, options.audit, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK);
  if (!audit)
    return os_error(Stage::proxy, "open the audit log", options.audit, audit.error().code);
  for (const std::string& other : options.protect) {
    if (is_same_regular_file(other, audit->get()))
      return Fault{Stage::input, EINVAL,
                   "the audit log is the results file too; name another file"};
  }
  settings.audit = std::move(*audit);
  return settings;
}

Fallible<int> ProxyProcess::control_socket() {
  if (control_socket_) return control_socket_.get();
  const ShimCommand proxy = RF_TRY(find_proxy(settings_.shim_path));
  SocketPair sockets = RF_TRY(make_socket_pair());
  RF_CHECK(send_message(sockets.near.get(), pack(settings_.for_proxy),
                        settings_.audit ? std::vector{settings_.audit.get()} : std::vector<int>()));
  auto pidfd = start_helper(proxy, {std::string(kProxyName), std::to_string(kProtocolVersion)},
                            sockets.far.get(), environment_for_proxy());
  if (!pidfd) return os_error(Stage::proxy, "start the proxy", proxy.path, pidfd.error().code);
  processes_.emplace_back().pidfd = std::move(*pidfd);
  await_exit(std::prev(processes_.end()), ++generation_);
  control_socket_ = std::move(sockets.near);
  return control_socket_.get();
}

void ProxyProcess::await_exit(std::list<Process>::iterator process, std::uint64_t generation) {
  source_.await_readable(process->awaiting_exit, process->pidfd.get(),
                         [this, process, generation](const Completion& completion) {
                           if (completion.error != 0) return await_exit(process, generation);
                           end(generation);
                           reap_helper(process->pidfd);
                           source_.close(std::move(process->pidfd));
                           processes_.erase(process);
                         });
}

void ProxyProcess::end(std::uint64_t generation) {
  if (generation != generation_ || !control_socket_) return;
  // The shutdown also ends the proxy if it has switched to a user whom we may not signal.
  shutdown(control_socket_.get(), SHUT_RDWR);
  control_socket_.reset();
  signal_pidfd(processes_.back().pidfd.get(), SIGKILL);
  on_loss_();
}

}  // namespace ringfence
