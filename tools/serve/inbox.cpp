#include "tools/serve/inbox.hpp"

#include <sys/socket.h>

#include <array>

#include "core/os/packet.hpp"
#include "core/support/text.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/pipeline/thread_pool.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostDescriptorsOfLine = 40;
constexpr std::size_t kShortRead = 16U << 10U;

std::shared_ptr<std::string> take_shared(std::string& text) {
  const std::size_t size = text.size();
  return share_value(std::exchange(text, {}), size);
}

}  // namespace

void Inbox::append(std::string_view bytes) {
  const std::size_t size = unfinished_.size() + bytes.size();
  if (limits_lines_ && size > kMaxLineSize && !std::exchange(is_too_long_, true))
    take_shared(unfinished_);
  if (is_too_long_) return;
  // A long line grows in few steps, since each step copies all of it.
  if (size > unfinished_.capacity() && size > kShortRead)
    unfinished_.reserve(size > kSlowToFree * 2 ? kMaxLineSize : kSlowToFree * 2);
  unfinished_ += bytes;
}

void Inbox::end_line() {
  ReceivedLine line = take_unfinished();
  line.number = ++count_;
  if (line.too_long || !trim(*line.text).empty()) lines.push_back(std::move(line));
}

bool Inbox::receive(int socket) {
  std::array<char, 128U << 10U> buffer;  // NOLINT(*-member-init): filled by recvmsg
  // Outside a long line, little is read, since it could be thousands of short ones.
  const std::size_t size =
      unfinished_.size() < kShortRead && !is_too_long_ ? kShortRead : buffer.size();
  auto packet = receive_packet(socket, std::span(buffer).first(size), MSG_DONTWAIT);
  if (!packet && packet.error().code == EAGAIN) return true;
  has_ended_ = !packet || packet->bytes.empty();
  std::string_view bytes = has_ended_ ? "\n" : packet->bytes;
  for (std::size_t end = 0; (end = bytes.find('\n')) < bytes.size() - 1;
       bytes.remove_prefix(end + 1)) {
    append(bytes.substr(0, end));
    end_line();
  }
  // A read ends after a message with descriptors, so they belong to the last line read.
  if (packet) {
    for (Fd& descriptor : packet->fds) descriptors_.add(std::move(descriptor));
  }
  if ((packet && packet->fds_lost) || descriptors_.size() > kMostDescriptorsOfLine) return false;
  append(bytes.substr(0, bytes.find('\n')));
  if (bytes.ends_with('\n')) end_line();
  return true;
}

ReceivedLine Inbox::take_unfinished() {
  return {take_shared(unfinished_), count_, std::exchange(is_too_long_, false),
          std::exchange(descriptors_, {})};
}

void Inbox::continue_line(ReceivedLine start) {
  unfinished_ = std::move(*start.text);
  descriptors_ = std::move(start.descriptors);
  count_ = start.number;
  is_too_long_ = start.too_long;
}

}  // namespace ringfence
