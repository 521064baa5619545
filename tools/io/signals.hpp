#pragma once

#include "ringfence/supervisor.hpp"

namespace ringfence {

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
  /// From now on the jobs hear of a resize, and one that stops itself stops this process too.
  void share_terminal();
  /// The first interrupt, or 0.
  int interrupt() const { return interrupt_; }
  bool is_urgent() const { return is_urgent_; }

 private:
  void await_echoes() const;
  void follow_job_into_stop();

  Supervisor* supervisor_;
  bool shares_terminal_ = false;
  int seen_ = 0;
  bool is_urgent_ = false;
  int interrupt_ = 0;
};

/// Ends this process as the signal's default action would.
void end_by_signal(int signal);

}  // namespace ringfence
