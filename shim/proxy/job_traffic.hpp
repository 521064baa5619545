#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <tuple>

#include "core/support/instant.hpp"
#include "core/wire/proxy_messages.hpp"
#include "shim/proxy/audit_log.hpp"

namespace ringfence {

/// One job's network rules and counters, which the threads of its connections share.
class JobTraffic {
 public:
  /// What the job's end waits for.
  enum class Awaited : std::uint8_t {
    delivery,  ///< A connection has not yet forwarded all that the job sent.
    intake,    ///< A connection has had to wait for its server to read that data.
    closing,   ///< A connection has not yet closed its socket and counted its bytes.
  };
  /// Marks an `Awaited` state until its last copy is destroyed. It must not outlive this object.
  using Claim = std::shared_ptr<void>;

  /// `cut` is an eventfd.
  JobTraffic(AuditedJob job, EgressPolicy policy, AuditLog& audit, Fd cut)
      : job_(std::move(job)), policy_(std::move(policy)), audit_(audit), cut_(std::move(cut)) {}

  const EgressPolicy& policy() const { return policy_; }
  /// Logs a decision. Returns true only if the decision allows, it was logged, and the job has not
  /// ended. A refusal is always counted; an allowed decision only if it `opens` a connection.
  bool note(const Decision& decision, bool opens);
  /// Logs that an allowed host could not be reached.
  void note_unreachable(Decision decision, const std::string& why, bool opens);
  void count_bytes(const Destination& destination, std::uint64_t sent, std::uint64_t received);
  /// Counts the SYNs that the kernel dropped because they came faster than the proxy could read.
  void count_unseen_refusals(std::uint64_t count);

  Claim claim(Awaited what);
  /// Whether the job's network has been cut off. Every connection must then end.
  bool is_cut() const { return is_cut_; }
  int cut_signal() const { return cut_.get(); }
  /// Waits for `events` on a socket. False on a timeout, or if the network is cut off.
  bool await(int socket, short events, Duration max_wait) const;

  // Call the next three at the job's end, in this order.
  /// Two seconds on, refusals are only counted, so that a slow audit log cannot make init time out.
  void limit_logging_time();
  void await_delivery();
  ProxyAnswer close();

 private:
  NetworkUse& use_of(const std::string& host, std::uint16_t port, bool allowed);
  void add_denial(const Decision& decision);
  void write_line(const Decision& decision);
  void cut();

  const AuditedJob job_;
  const EgressPolicy policy_;
  AuditLog& audit_;
  const Fd cut_;
  std::atomic<bool> is_cut_ = false;

  std::mutex mutex_;
  std::condition_variable claims_changed_;
  std::map<Awaited, std::size_t> claims_;
  std::map<std::tuple<std::string, std::uint16_t, bool>, NetworkUse> uses_;
  std::uint64_t listed_refusals_ = 0;
  std::uint64_t unlisted_refusals_ = 0;
  Instant listing_ends_ = Instant::max();
  ProxyAnswer answer_;
};

/// Logs one allowed connection. The connection is counted once, and leaves at least one line in the
/// audit log however it ends. All methods are thread-safe.
class ConnectionLog {
 public:
  ConnectionLog(std::shared_ptr<JobTraffic> traffic, const Destination& destination, Ruling ruling)
      : traffic_(std::move(traffic)),
        allowed_{destination.host(), destination.port, std::move(ruling)} {}

  JobTraffic& traffic() const { return *traffic_; }
  /// As `JobTraffic::note`.
  bool note(const Decision& decision) {
    is_logged_ = true;
    return traffic_->note(decision, decision.ruling.allowed && !is_counted_.exchange(true));
  }
  bool note_allowed() { return note(allowed_); }
  void note_unreachable(const std::string& why) {
    is_logged_ = true;
    traffic_->note_unreachable(allowed_, why, !is_counted_.exchange(true));
  }
  void note_unless_logged() {
    if (!is_logged_.exchange(true)) note_allowed();
  }

 private:
  std::shared_ptr<JobTraffic> traffic_;
  const Decision allowed_;
  std::atomic<bool> is_logged_ = false;
  std::atomic<bool> is_counted_ = false;
};

}  // namespace ringfence
