#include "shim/init/channel.hpp"

#include <algorithm>
#include <array>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Retries a failed send. Losing a report would mark a job `lost` after its outputs were published.
Fallible<> send_with_timeout(std::string_view packet, std::span<const int> fds) {
  using namespace std::chrono_literals;
  for (Duration pause = 1ms;; pause *= 2) {
    auto sent = send_packet(kChannelFd, packet, fds);
    if (sent || sent.error().code == EPIPE || sent.error().code == ECONNRESET || pause > 256ms)
      return sent;
    wait_for({}, pause);
  }
}

}  // namespace

std::optional<Received> receive_request() {
  std::array<char, kMaxPacket> buffer;  // NOLINT(*-member-init): filled by recvmsg
  auto packet = receive_packet(kChannelFd, buffer);
  auto request = packet ? decode_request(packet->bytes) : std::nullopt;
  if (!request) return std::nullopt;
  Received received{std::move(*request), std::move(packet->fds), {}};
  if (packet->fds_lost) {
    received.error = os_error(Stage::streams, "receive the job's streams", {}, EMFILE);
    received.error->scope = Scope::sandbox;  // Earlier jobs have filled init's descriptor table.
  } else if (std::holds_alternative<Indirect>(received.request) && !received.fds.empty()) {
    const auto bytes = read_all(received.fds.back().get());
    received.fds.pop_back();
    request = bytes ? decode_request(*bytes) : std::nullopt;
    if (!request) return std::nullopt;
    received.request = std::move(*request);
  }
  return received;
}

std::optional<Received> await_request() {
  std::array fds{kRequestPoll, kSupervisorPoll};
  while (wait_or_exit(fds, std::nullopt) == 0) {
  }
  if (fds[1].revents != 0) return std::nullopt;
  return receive_request();
}

Fallible<> send_frame(const Frame& frame, std::span<const int> fds) {
  const std::string bytes = encode_frame(frame);
  for (std::size_t at = 0; at < bytes.size(); at += kMaxPacket) {
    RF_CHECK(send_with_timeout(std::string_view(bytes).substr(at, kMaxPacket), fds));
    fds = {};
  }
  return Ok{};
}

Frame failure_frame(Fault error, std::uint64_t sandbox) {
  Frame frame{FrameKind::failed, sandbox, {}};
  frame.report.fault = std::move(error);
  return frame;
}

constexpr Duration kLongestPause = std::chrono::milliseconds(20);
constexpr std::size_t kMostEarlyRequests = 64;

void StartWait::begin_at(Instant since) {
  if (!began_) began_ = since;
}

Duration StartWait::waited() const { return began_ ? clock_now() - *began_ : Duration::zero(); }

Duration StartWait::within_time(Duration max_wait) const {
  if (!timeout_) return max_wait;
  return std::clamp(*timeout_ + frozen_for_ - waited(), Duration::zero(), max_wait);
}

Fallible<> StartWait::pause(pollfd awaited) {
  begin_at(clock_now());
  listen(within_time(awaited.fd < 0 ? next_pause_ : kLongestPause), awaited);
  while (frozen_at_ && stop_ == StopCause::none) listen(std::nullopt);
  next_pause_ = std::min(2 * next_pause_, kLongestPause);
  if (stop_ == StopCause::none && within_time(next_pause_) == Duration::zero())
    stop_ = StopCause::deadline;
  if (stop_ == StopCause::none) return Ok{};
  return Fault{Stage::spawn, ECANCELED, "stopped before it started"};
}

void StartWait::listen(std::optional<Duration> max_wait, pollfd awaited) {
  std::array fds{kRequestPoll, kSupervisorPoll, awaited};
  if (wait_or_exit(fds, max_wait) == 0 || (fds[0].revents | fds[1].revents) == 0) return;
  const auto received = fds[1].revents == 0 ? receive_request() : std::nullopt;
  if (!received) {
    stop_ = StopCause::cancel;  // The supervisor is gone.
  } else if (const auto* request = std::get_if<Stop>(&received->request)) {
    stop_ = request->cause;
  } else if (const auto* change = std::get_if<Suspend>(&received->request)) {
    if (frozen_at_) frozen_for_ += clock_now() - *frozen_at_;
    frozen_at_ = change->suspended ? std::optional(clock_now()) : std::nullopt;
  } else if (early_.size() < kMostEarlyRequests) {
    early_.push_back(received->request);
  }
}

}  // namespace ringfence
