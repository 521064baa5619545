// The seam between the loop and the kernel's event interface.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "core/support/fault.hpp"
#include "ringfence/job.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// What a request or a timer is for. Numbers are never used twice.
struct Token {
  enum class Kind : std::uint8_t {
    wake,
    timer,
    launcher,
    launcher_exit,
    channel,
    init_exit,
    out,
    err
  };
  static constexpr unsigned kBits = 40;

  Kind kind = Kind::wake;
  std::uint64_t number = 0;

  std::uint64_t packed() const { return number << 3U | static_cast<std::uint64_t>(kind); }
  static Token unpack(std::uint64_t bits) {
    return {static_cast<Kind>(bits & 7U), (bits & ((1ULL << kBits) - 1)) >> 3U};
  }
};

struct Completion {
  Token token;
  int error = 0;           ///< Nothing was read or seen; the request may be made again.
  std::string_view bytes;  ///< Empty at the end of a stream. Valid until the next `take`.
};

inline constexpr std::size_t kReadBufferSize = 256U << 10U;

/// Each request completes exactly once. A descriptor has one request at a time, and stays open
/// until it completes. The buffers are the source's, so a quiet job holds none.
class EventSource {
 public:
  virtual ~EventSource() = default;

  /// `fd` is non-blocking.
  virtual void read(int fd, Token token) = 0;
  virtual void await_readable(int fd, Token token) = 0;
  /// Makes the request complete soon, with ECANCELED unless it was done already.
  virtual void cancel(int fd, Token token) = 0;
  virtual void close(Fd fd) = 0;

  /// Hands pending requests to the kernel.
  virtual void flush() = 0;
  /// Flushes, then collects completions. Waits up to `patience` if there is none.
  virtual void harvest(std::optional<Duration> patience) = 0;
  virtual std::optional<Completion> take() = 0;
  /// Readable when `harvest` would find something.
  virtual int descriptor() const = 0;
};

Fallible<std::unique_ptr<EventSource>> open_ring();
Fallible<std::unique_ptr<EventSource>> open_epoll();

}  // namespace ringfence
