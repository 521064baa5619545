#pragma once

#include "ringfence/supervisor.hpp"

namespace ringfence {

/// `timeout`, sudo and service managers send a signal twice: to us, and to our process group. An
/// interrupt within this time of the first is therefore taken as a duplicate, and ignored.
inline constexpr Duration kDuplicateSignalTime = std::chrono::milliseconds(50);

/// Catches SIGINT, SIGTERM, SIGHUP and Ctrl-Z for as long as it lives, unless they were ignored at
/// start-up. Only one instance may exist at a time.
class Signals {
 public:
  /// Each signal wakes `supervisor`, which may be null. The signals in `requests` are no
  /// interrupts, and are caught even if they were ignored at start-up.
  explicit Signals(Supervisor* supervisor, std::vector<int> requests = {});
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  /// Whether this one of the `requests` has arrived since the last call.
  static bool take_request(int signal);

  /// Acts on the signals that have arrived: the first interrupt stops the jobs, and the second
  /// kills them. After Ctrl-Z, it returns only once this process has been continued.
  void deliver();
  /// The signal number of the first interrupt, or 0.
  int interrupt() const { return interrupt_; }
  bool is_urgent() const { return is_urgent_; }

 private:
  void await_duplicates() const;

  Supervisor* supervisor_;
  std::vector<int> requests_;
  int seen_ = 0;
  bool is_urgent_ = false;
  int interrupt_ = 0;
};

}  // namespace ringfence
