#include "tools/serve/outbox.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "core/os/packet.hpp"
#include "tools/pipeline/thread_pool.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kPieceSize = 32U << 10U;
constexpr std::size_t kMostSentAtOnce = 256U << 10U;

}  // namespace

void Outbox::push(std::deque<Piece>& queue, std::string bytes) {
  const std::size_t size = bytes.size();
  if (size == 0) return;
  size_ += size;
  if (!queue.empty() && queue.back().may_grow && queue.back().bytes->size() + size <= kPieceSize) {
    *queue.back().bytes += bytes;
  } else {
    queue.push_back({share_value(std::move(bytes), size), {}, true});
  }
}

void Outbox::add(std::string lines) {
  if (is_relaying_line_) held_back_size_ += lines.size();
  push(is_relaying_line_ ? held_back_ : pieces_, std::move(lines));
}

void Outbox::add(std::shared_ptr<std::string> text, std::string end, ForeignFiles descriptors) {
  if (text->empty()) text = std::make_shared<std::string>(std::exchange(end, {}));
  size_ += text->size();
  if (is_relaying_line_) held_back_size_ += text->size();
  (is_relaying_line_ ? held_back_ : pieces_).push_back({std::move(text), std::move(descriptors)});
  add(std::move(end));
}

void Outbox::relay(std::string bytes) {
  if (const std::size_t end = bytes.rfind('\n'); end != std::string::npos) {
    push(pieces_, bytes.substr(0, end + 1));
    bytes.erase(0, end + 1);
    std::ranges::move(held_back_, std::back_inserter(pieces_));
    held_back_.clear();
    held_back_size_ = 0;
    is_relaying_line_ = false;
  }
  is_relaying_line_ |= !bytes.empty();
  push(pieces_, std::move(bytes));
}

std::optional<std::size_t> Outbox::send(int socket) {
  std::size_t total = 0;
  while (!pieces_.empty() && total < kMostSentAtOnce) {
    Piece& piece = pieces_.front();
    const auto rest = std::string_view(*piece.bytes).substr(sent_of_first_, kMostSentAtOnce);
    ssize_t count = 1;
    int code = 0;
    if (piece.descriptors.size() == 0) {
      count = ::send(socket, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0) code = errno;
    } else if (const auto sent = send_packet(socket, rest.substr(0, 1), piece.descriptors.numbers(),
                                             MSG_DONTWAIT);
               !sent) {
      code = sent.error().code;
    }
    if (code == EAGAIN || code == EINTR || code == ENOBUFS || code == ETOOMANYREFS) break;
    if (code != 0) return std::nullopt;
    const auto size = static_cast<std::size_t>(count);
    piece.descriptors.close();
    has_sent_part_of_line_ = rest[size - 1] != '\n';
    total += size;
    size_ -= size;
    sent_of_first_ += size;
    if (sent_of_first_ < piece.bytes->size()) continue;
    sent_of_first_ = 0;
    pieces_.pop_front();
  }
  return total;
}

}  // namespace ringfence
