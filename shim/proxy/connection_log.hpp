#pragma once

#include <atomic>

#include "shim/proxy/job_traffic.hpp"

namespace ringfence {

/// What is told of one connection that the rules allow. It is counted once, and leaves at least one
/// line however it ends. Every call is safe from any thread.
class ConnectionLog {
 public:
  ConnectionLog(std::shared_ptr<JobTraffic> traffic, const Destination& destination, Ruling ruling)
      : traffic_(std::move(traffic)),
        allowed_{destination.host(), destination.port, std::move(ruling)} {}

  JobTraffic& traffic() const { return *traffic_; }
  /// As `JobTraffic::note`.
  bool note(const Decision& decision) {
    is_told_ = true;
    return traffic_->note(decision, decision.ruling.allowed && !is_counted_.exchange(true));
  }
  bool note_allowed() { return note(allowed_); }
  void note_mishap(const std::string& why) {
    is_told_ = true;
    traffic_->note_mishap(allowed_, why, !is_counted_.exchange(true));
  }
  void note_unless_told() {
    if (!is_told_.exchange(true)) note_allowed();
  }

 private:
  std::shared_ptr<JobTraffic> traffic_;
  const Decision allowed_;
  std::atomic<bool> is_told_ = false;
  std::atomic<bool> is_counted_ = false;
};

}  // namespace ringfence
