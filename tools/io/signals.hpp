#pragma once

#include "ringfence/supervisor.hpp"

namespace ringfence {

/// `timeout`, sudo and service managers send one signal twice: to us, and to our process group.
/// Interrupts within this time of the first therefore count as one.
inline constexpr Duration kEchoTime = std::chrono::milliseconds(50);

/// Catches SIGINT, SIGTERM, SIGHUP and Ctrl-Z for as long as it lives, unless they were ignored at
/// start-up. There is one at a time.
class Signals {
 public:
  /// Each signal wakes `supervisor`, if there is one.
  explicit Signals(Supervisor* supervisor);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  /// Passes on to the jobs what has arrived: the first interrupt stops them and the second kills
  /// them. Those within 50 ms of the first count as one with it. After Ctrl-Z it returns only once
  /// this process is continued.
  void deliver();
  /// The first interrupt, or 0.
  int interrupt() const { return interrupt_; }
  bool is_urgent() const { return is_urgent_; }

 private:
  void await_echoes() const;

  Supervisor* supervisor_;
  int seen_ = 0;
  bool is_urgent_ = false;
  int interrupt_ = 0;
};

}  // namespace ringfence
