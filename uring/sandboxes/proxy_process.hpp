#pragma once

#include <functional>
#include <list>

#include "core/wire/proxy_messages.hpp"
#include "uring/io/event_source.hpp"
#include "uring/sandboxes/helper_programs.hpp"

namespace ringfence {

/// Starts and stops `ringfence-proxy`. Inits talk to the proxy, so the loop awaits no answers.
class ProxyProcess {
 public:
  struct Settings {
    static Fallible<Settings> of(const Options& options, const ShimCommand& shim);

    std::string shim_path;
    ProxySettings for_proxy;
    Fd audit;
  };

  /// `on_loss` is called when the proxy ends, which makes the sandboxes connected to it useless.
  ProxyProcess(EventSource& source, Settings settings, std::function<void()> on_loss)
      : source_(source), settings_(std::move(settings)), on_loss_(std::move(on_loss)) {}

  /// The socket to pass to a job's init. Starts a proxy if none is running.
  Fallible<int> control_socket();
  /// Numbers the proxies, so that a new proxy is not killed for the failure of an earlier one.
  std::uint64_t generation() const { return generation_; }
  /// Kills the proxy of that generation, if it is current. Dispatch the event source until `empty`.
  void end(std::uint64_t generation);
  bool empty() const { return processes_.empty(); }

 private:
  struct Process {
    Fd pidfd;
    Operation awaiting_exit;
  };
  void await_exit(std::list<Process>::iterator process, std::uint64_t generation);

  EventSource& source_;
  Settings settings_;
  std::function<void()> on_loss_;
  Fd control_socket_;
  std::uint64_t generation_ = 0;
  std::list<Process> processes_;  // The last is the current proxy, if `control_socket_` is open.
};

}  // namespace ringfence
