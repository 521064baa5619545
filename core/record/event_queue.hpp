#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>

#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Events that wait to be pulled. None is ever dropped: the loop stops adding when it is full.
class EventQueue {
 public:
  void push(Event&& event);
  /// Only the first notice on a topic is passed on.
  void notice_once(std::string_view topic, std::string message);
  std::optional<Event> pop();

  /// Makes the queue full at this many bytes of `Chunk`s too.
  void limit_output(std::size_t bytes) { most_output_ = bytes; }

  bool empty() const { return events_.empty(); }
  bool is_full() const;
  /// How many were ever pushed.
  std::uint64_t pushed() const { return pushed_; }

 private:
  std::deque<Event> events_;
  std::set<std::string, std::less<>> topics_;
  std::size_t bytes_ = 0;
  std::size_t output_ = 0;
  std::size_t most_output_ = SIZE_MAX;
  std::uint64_t pushed_ = 0;
};

}  // namespace ringfence
