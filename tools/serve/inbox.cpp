#include "tools/serve/inbox.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "core/os/packet.hpp"
#include "core/os/thread.hpp"
#include "core/support/text.hpp"
#include "tools/io/memory_reserve.hpp"

namespace ringfence {
namespace {

/// A request this long is decoded on a thread, so that it does not delay other clients' deadlines.
constexpr std::size_t kLongRequest = 256U << 10U;
constexpr std::size_t kMostDescriptorsOfLine = 40;

}  // namespace

bool Inbox::receive(int socket, std::span<char> buffer) {
  bytes_.erase(0, std::exchange(line_start_, 0));
  if (bytes_.empty() && bytes_.capacity() > kLongRequest) bytes_.shrink_to_fit();
  auto packet = receive_packet(socket, buffer, MSG_DONTWAIT);
  if (!packet) return packet.error().code == EAGAIN;
  has_ended_ = packet->bytes.empty();
  descriptors_.erase(descriptors_.begin(), descriptors_.upper_bound(lines_));
  if (!packet->fds.empty() && !has_ended_) {
    // A read ends after a message with descriptors, so they belong to the last line read.
    const auto earlier = std::count(packet->bytes.begin(), packet->bytes.end() - 1, '\n');
    auto& of_line = descriptors_[lines_ + static_cast<std::uint64_t>(earlier) + 1];
    std::ranges::move(packet->fds, std::back_inserter(of_line));
    if (of_line.size() > kMostDescriptorsOfLine) return false;
  }
  const std::size_t searched = bytes_.size();
  bytes_ += has_ended_ ? "\n" : packet->bytes;
  line_end_ = bytes_.find('\n', searched);
  is_too_long_ |= std::min(line_end_, bytes_.size()) > kMaxLineSize;
  if (is_too_long_ && !has_line()) bytes_.clear();
  return !packet->fds_lost;
}

std::optional<Line> Inbox::next_line() {
  while (has_line()) {
    Line line{std::string_view(bytes_).substr(line_start_, line_end_ - line_start_), ++lines_};
    line.too_long = std::exchange(is_too_long_, false);
    line_start_ = line_end_ + 1;
    line_end_ = bytes_.find('\n', line_start_);
    if (line.too_long || !trim(line.text).empty()) return line;
  }
  return std::nullopt;
}

std::optional<ClientRequest> Inbox::next_request() {
  if (is_decoding()) {
    if (!is_decoded_.exchange(false)) return std::nullopt;
    decoding_.join();
    return std::move(decoded_);
  }
  const auto line = next_line();
  if (!line) return std::nullopt;
  if (line->text.size() < kLongRequest) return decoder_.decode(*line);
  auto thread = start_thread([this, line = *line] {
    auto request = unless_out_of_memory([&] { return Result(decoder_.decode(line)); });
    decoded_ = request ? std::move(*request) : ClientRequest{.problem = request.error()};
    is_decoded_ = true;
    wake_();
  });
  if (!thread) return decoder_.decode(*line);
  decoding_ = std::move(*thread);
  return std::nullopt;
}

std::vector<Fd> Inbox::take_descriptors() {
  auto taken = descriptors_.extract(lines_);
  return taken ? std::move(taken.mapped()) : std::vector<Fd>();
}

}  // namespace ringfence
