#include "shim/proxy/job_traffic.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/policy/denial_list.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostUses = 1000;
constexpr std::uint64_t kMostListedRefusals = 10'000;
constexpr auto kLastListing = std::chrono::seconds(2);
constexpr const char* kAllOthers = "*";
constexpr auto kDeliveryTimeout = std::chrono::seconds(5);

}  // namespace

NetworkUse& JobTraffic::use_of(const std::string& host, std::uint16_t port, bool allowed) {
  const bool has_room = uses_.size() < kMostUses || uses_.contains({host, port, allowed});
  const NetworkUse use =
      has_room ? NetworkUse{host, port, allowed} : NetworkUse{kAllOthers, 0, allowed};
  return uses_.try_emplace({use.host, use.port, allowed}, use).first->second;
}

void JobTraffic::add_denial(const Decision& decision) {
  const std::string& cure = decision.ruling.cure;
  const Denial denial{"connect",
                      (decision.method.empty() ? "" : decision.method + ' ') +
                          with_port(decision.host, decision.port) + decision.path,
                      cure.empty() ? std::nullopt : std::optional(cure)};
  const Ruling& ruling = decision.ruling;
  if (answer_.denied.empty())
    answer_.first_reason = ruling.reason + (ruling.rule.empty() ? "" : ": " + ruling.rule);
  if (answer_.denied.size() < kMostDenials && std::ranges::count(answer_.denied, denial) == 0)
    answer_.denied.push_back(denial);
}

void JobTraffic::write_line(const Decision& decision) {
  if (is_cut_) return;
  const auto logged = audit_.add(job_, decision);
  if (logged) return;
  answer_.error = logged.error().message + "; so the job's network was cut off";
  answer_.code = logged.error().code;
  cut();
}

bool JobTraffic::note(const Decision& decision, bool opens) {
  const std::scoped_lock lock(mutex_);
  if (decision.ruling.allowed ||
      (++listed_refusals_ <= kMostListedRefusals && clock_now() < listing_ends_)) {
    write_line(decision);
  } else {
    ++unlisted_refusals_;
  }
  const bool allowed = decision.ruling.allowed && !is_cut_;
  if (opens || !allowed) ++use_of(decision.host, decision.port, allowed).count;
  if (!decision.ruling.allowed) add_denial(decision);
  return allowed;
}

void JobTraffic::note_unreachable(Decision decision, const std::string& why, bool opens) {
  if (is_cut_) return;
  decision.ruling.reason = why;
  note(decision, opens);
  const std::scoped_lock lock(mutex_);
  if (answer_.unreachable.empty())
    answer_.unreachable = with_port(decision.host, decision.port) + " is allowed, but " + why;
}

void JobTraffic::count_bytes(const Destination& destination, std::uint64_t sent,
                             std::uint64_t received) {
  if (sent + received == 0) return;
  const std::scoped_lock lock(mutex_);
  NetworkUse& use = use_of(destination.host(), destination.port, true);
  use.bytes_sent += sent;
  use.bytes_received += received;
}

void JobTraffic::count_unseen_refusals(std::uint64_t count) {
  if (count == 0) return;
  const std::scoped_lock lock(mutex_);
  unlisted_refusals_ += count;
  use_of(kAllOthers, 0, false).count += count;
}

JobTraffic::Claim JobTraffic::claim(Awaited what) {
  const std::scoped_lock lock(mutex_);
  ++claims_[what];
  return {this, [what](JobTraffic* self) {
            const std::scoped_lock releasing(self->mutex_);
            --self->claims_[what];
            self->claims_changed_.notify_all();
          }};
}

bool JobTraffic::await(int socket, short events, Duration max_wait) const {
  std::array fds{pollfd{socket, events, 0}, pollfd{cut_.get(), POLLIN, 0}};
  return wait_for(fds, std::max(max_wait, Duration::zero())) > 0 && !is_cut_;
}

void JobTraffic::cut() {
  is_cut_ = true;
  eventfd_write(cut_.get(), 1);
}

void JobTraffic::limit_logging_time() {
  const std::scoped_lock lock(mutex_);
  listing_ends_ = clock_now() + kLastListing;
}

void JobTraffic::await_delivery() {
  std::unique_lock lock(mutex_);
  claims_changed_.wait_for(lock, kDeliveryTimeout,
                           [this] { return claims_[Awaited::delivery] == 0; });
  // Unless a server was slow to read, any data left is a request that the job stopped waiting for.
  if (claims_[Awaited::intake] == 0 || is_cut_) return;
  answer_.error =
      "a server had not taken all that the job sent five seconds after its end; "
      "make the job wait for the answer";
  answer_.code = ECONNABORTED;
}

ProxyAnswer JobTraffic::close() {
  std::unique_lock lock(mutex_);
  if (unlisted_refusals_ > 0) {
    write_line(
        {kAllOthers,
         0,
         {false, {}, std::to_string(unlisted_refusals_) + " more refusals were too many to list"}});
  }
  cut();
  claims_changed_.wait(lock, [this] { return claims_[Awaited::closing] == 0; });
  for (const auto& [key, use] : uses_) answer_.network.push_back(use);
  return answer_;
}

}  // namespace ringfence
