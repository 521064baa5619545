#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <thread>

#include "tools/serve/request_decoder.hpp"

namespace ringfence {

/// Buffers the bytes and descriptors from one connection, and yields requests. It never blocks.
class Inbox {
 public:
  /// A long request is decoded on another thread, which calls `wake` when it is done.
  Inbox(const Job& defaults, std::function<void()> wake)
      : decoder_(defaults), wake_(std::move(wake)) {}

  /// Whether more bytes are needed for the next request, and the peer may still send them.
  bool wants_bytes() const { return !has_ended_ && !is_decoding() && !has_line(); }
  /// False if the peer broke the protocol, or descriptors were lost on the way.
  bool receive(int socket, std::span<char> buffer);
  std::optional<ClientRequest> next_request();
  /// Returns the descriptors that were sent with the line of the last request.
  std::vector<Fd> take_descriptors();

  bool has_line() const { return line_end_ != std::string::npos; }
  bool is_decoding() const { return decoding_.joinable(); }
  bool is_exhausted() const { return has_ended_ && !has_line() && !is_decoding(); }

 private:
  std::optional<Line> next_line();

  RequestDecoder decoder_;
  std::function<void()> wake_;
  std::string bytes_;
  std::size_t line_start_ = 0;
  std::size_t line_end_ = std::string::npos;
  std::uint64_t lines_ = 0;
  std::map<std::uint64_t, std::vector<Fd>> descriptors_;  // Keyed by line number.
  bool has_ended_ = false;
  bool is_too_long_ = false;
  ClientRequest decoded_;
  std::atomic<bool> is_decoded_ = false;
  std::jthread decoding_;  // Last, so that it is joined first.
};

}  // namespace ringfence
