#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "core/schedule/deadline_heap.hpp"
#include "uring/io/event_source.hpp"

namespace ringfence {

/// All the loop's deadlines, in one heap, with one timerfd for the earliest. A timerfd has no timer
/// slack, and it wakes an application's own epoll loop with either back end.
class Timers {
 public:
  /// `source` must not be harvested after this object is destroyed.
  Timers(EventSource& source, Fd timerfd);
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;
  ~Timers();

  /// Runs the handlers of the timers that are due.
  void fire_due();
  /// No timer fires while paused. Resuming postpones every deadline by the length of the pause.
  void set_paused(bool paused);
  /// The length of all the pauses that have ended, and the end of the last one.
  Duration time_paused() const { return time_paused_; }
  Instant resumed_at() const { return resumed_at_; }
  /// Sets the timerfd. Call before waiting for events.
  void arm();

 private:
  friend class Timer;
  void await_expiry();

  EventSource& source_;
  Fd timerfd_;
  Operation expiry_;
  DeadlineHeap heap_;
  std::unordered_map<std::uint64_t, std::function<void()>> handlers_;
  std::uint64_t last_id_ = 0;
  std::optional<Instant> armed_for_;
  std::optional<Instant> paused_at_;
  Duration time_paused_{};
  Instant resumed_at_{};
};

/// Holds one deadline at a time. Destroying the timer cancels it.
class Timer {
 public:
  explicit Timer(Timers& timers) : timers_(timers), id_(++timers.last_id_) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// Replaces what was set before. The handler may set this timer again, or destroy it.
  void set(Instant when, std::function<void()> handler);
  void cancel();

 private:
  Timers& timers_;
  std::uint64_t id_;
};

}  // namespace ringfence
