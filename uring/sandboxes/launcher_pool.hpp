#pragma once

#include <map>

#include "uring/io/timers.hpp"
#include "uring/sandboxes/launcher_client.hpp"

namespace ringfence {

/// The timeout for a step that an init or a launcher should finish in a moment.
inline constexpr Duration kShimTimeout = std::chrono::seconds(30);

using LauncherId = std::uint64_t;

class LauncherListener {
 public:
  virtual ~LauncherListener() = default;
  virtual void on_launcher_message(LauncherClient::Reply message) = 0;
  /// The launcher will send nothing more.
  virtual void on_launcher_end(LauncherId launcher, const Fault& why) = 0;
};

/// The launcher processes. Another is started when the existing ones fall behind with requests.
class LauncherPool {
 public:
  struct Settings {
    ShimCommand shim;
    Configure config;
    std::size_t most = 1;
    std::optional<LauncherClient> first;  ///< A launcher that was started early.
  };

  LauncherPool(EventSource& source, Timers& timers, LauncherListener& listener, Settings settings)
      : source_(source), timers_(timers), listener_(listener), settings_(std::move(settings)) {}

  /// Asks for a sandbox, and returns the launcher whose answer or end the listener will be told of.
  Fallible<LauncherId> ask(const MakeSandbox& request);
  /// Does nothing if the launcher is gone.
  void kill(LauncherId id);
  /// Lets the current launchers finish and end. Later sandboxes come from new launchers.
  void dismiss_all();
  /// Asks every launcher to end. Keep dispatching the event source until `empty` is true.
  void shut_down();
  bool empty() const { return launchers_.empty(); }

 private:
  struct Link {
    Link(LauncherClient started, Timers& timers) : client(std::move(started)), overdue(timers) {}

    LauncherClient client;
    Operation listening;  // Waits on the socket, and after that has closed, on the pidfd.
    Timer overdue;
    std::size_t unanswered = 0;
    bool dismissed = false;

    bool has_ended() const { return !client.socket; }
  };

  Fallible<LauncherClient> start_another();
  Fallible<LauncherId> choose();
  static void dismiss(Link& launcher);
  void await_messages(LauncherId id);
  void read_messages(LauncherId id);
  void end(LauncherId id, const Fault& why);
  void await_exit(LauncherId id);
  void kill_after(LauncherId id, Duration max_wait);

  EventSource& source_;
  Timers& timers_;
  LauncherListener& listener_;
  Settings settings_;
  Fd write_history_;
  std::map<LauncherId, Link> launchers_;
  LauncherId last_id_ = 0;
};

}  // namespace ringfence
