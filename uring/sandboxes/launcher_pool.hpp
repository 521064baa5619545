#pragma once

#include <map>

#include "uring/io/timers.hpp"
#include "uring/sandboxes/launcher_client.hpp"

namespace ringfence {

/// How long an init or a launcher gets to do what should take it a moment.
inline constexpr Duration kShimPatience = std::chrono::seconds(30);

using LauncherId = std::uint64_t;

class LauncherListener {
 public:
  virtual ~LauncherListener() = default;
  virtual void on_launcher_message(LauncherClient::Message message) = 0;
  /// It will send nothing more.
  virtual void on_launcher_end(LauncherId launcher, const Fault& why) = 0;
};

/// The launchers. Another starts when sandboxes are wanted faster than those it has can make them.
class LauncherPool {
 public:
  struct Settings {
    ShimCommand shim;
    Configure config;
    std::size_t most = 1;
  };

  LauncherPool(EventSource& source, Timers& timers, LauncherListener& listener, Settings settings)
      : source_(source), timers_(timers), listener_(listener), settings_(std::move(settings)) {}

  /// Returns the launcher that will answer, or end.
  Fallible<LauncherId> ask(const MakeSandbox& request);
  /// Does nothing if it is gone.
  void kill(LauncherId id);
  /// Later sandboxes come from new launchers.
  void dismiss_all();
  /// Asks each to end. The source must still be dispatched until this is `empty`.
  void shut_down();
  bool empty() const { return launchers_.empty(); }

 private:
  struct Link {
    Link(LauncherClient started, Timers& timers) : client(std::move(started)), overdue(timers) {}

    LauncherClient client;
    Operation listening;  // On its socket, and once that has ended, on its pidfd.
    Timer overdue;
    std::size_t unanswered = 0;
    bool dismissed = false;

    bool has_ended() const { return !client.socket; }
  };

  Fallible<LauncherId> choose();
  static void dismiss(Link& launcher);
  void await_messages(LauncherId id);
  void read_messages(LauncherId id);
  void end(LauncherId id, const Fault& why);
  void await_exit(LauncherId id);
  void kill_after(LauncherId id, Duration patience);

  EventSource& source_;
  Timers& timers_;
  LauncherListener& listener_;
  Settings settings_;
  Fd write_history_;
  std::map<LauncherId, Link> launchers_;
  LauncherId last_id_ = 0;
};

}  // namespace ringfence
