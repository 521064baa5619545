#pragma once

#include <functional>
#include <list>

#include "core/wire/proxy_messages.hpp"
#include "uring/io/event_source.hpp"
#include "uring/sandboxes/helper_programs.hpp"

namespace ringfence {

/// The supervisor's end of `ringfence-proxy`. Inits talk to it, so the loop has nothing to wait
/// for.
class ProxyProcess {
 public:
  struct Settings {
    static Fallible<Settings> of(const Options& options, const ShimCommand& shim);

    std::string shim_path;
    ProxySettings for_proxy;
    Fd audit;
  };

  /// `on_loss` is called when the sandboxes that know the proxy have become useless.
  ProxyProcess(EventSource& source, Settings settings, std::function<void()> on_loss)
      : source_(source), settings_(std::move(settings)), on_loss_(std::move(on_loss)) {}

  /// The socket to lend to a job's init. It starts a proxy if there is none.
  Fallible<int> control_socket();
  /// Tells the proxies apart, so that one is not blamed for another.
  std::uint64_t generation() const { return generation_; }
  /// Ends that one, if it still serves. The source must be dispatched until this is `empty`.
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
  std::list<Process> processes_;  // The last serves, while there is a control socket.
};

}  // namespace ringfence
