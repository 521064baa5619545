#include "shim/host/channel.hpp"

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

}  // namespace ringfence
