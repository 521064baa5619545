#pragma once

#include <optional>

#include "core/schedule/deadline_heap.hpp"
#include "uring/io/event_source.hpp"

namespace ringfence {

/// Every deadline of the loop: one heap, and one timerfd for the earliest. A timerfd has no slack,
/// and wakes a host's epoll loop on either back end.
class Timers {
 public:
  Timers(EventSource& source, Fd timer);

  void set(Token owner, Instant when) { heap_.set(owner.packed(), when); }
  void erase(Token owner) { heap_.erase(owner.packed()); }
  std::optional<Token> pop_due(Instant now);

  /// Nothing is due while paused, and everything is later by as long afterwards.
  void set_paused(bool paused);
  /// Call before waiting.
  void arm();
  void on_completion();

 private:
  EventSource& source_;
  Fd timer_;
  DeadlineHeap heap_;
  std::optional<Instant> armed_for_;
  std::optional<Instant> paused_at_;
};

}  // namespace ringfence
