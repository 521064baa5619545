// uring/io is the loop's interface to the kernel's events. A caller starts an `Operation` on an
// `EventSource`, and its handler runs when the operation completes. ring.cpp implements this with
// io_uring, and epoll.cpp is the fallback. timers.hpp adds deadlines on top of either.
#pragma once

#include <sys/mman.h>

#include <cassert>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "core/os/fd.hpp"
#include "core/os/os.hpp"
#include "core/support/fault.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

struct Completion {
  int error = 0;  ///< An errno. If set, nothing happened, and the operation may be retried.
  std::string_view bytes;  ///< Empty at the end of a stream. Valid until the handler returns.
  short events = 0;        ///< For a wait, the `revents` of poll(2).
};

/// Holds one I/O request at a time. The kernel identifies it by its address, so it must not move
/// while it is in flight. Its handler may start it again, or destroy it.
class Operation {
 public:
  using Handler = std::function<void(const Completion&)>;
  enum class Kind : std::uint8_t { read, wait };

  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() { assert(!in_flight()); }

  bool in_flight() const { return static_cast<bool>(handler_); }
  /// Allows destruction while in flight. Use it only if `harvest` will never be called again.
  void abandon() { handler_ = nullptr; }
  Kind kind() const { return kind_; }
  int fd() const { return fd_; }
  short events() const { return events_; }

 private:
  friend class EventSource;
  Handler handler_;
  int fd_ = -1;
  short events_ = 0;
  Kind kind_ = Kind::read;
};

inline constexpr std::size_t kReadBufferSize = 256U << 10U;

/// Each operation completes exactly once, and only within `dispatch_one`. A descriptor has at most
/// one in flight in each direction, and stays open until they complete.
///
/// To write, accept or receive descriptors, await the descriptor and make the call in the handler.
class EventSource {
 public:
  virtual ~EventSource() = default;

  /// `fd` must be non-blocking. The event source owns the buffers, so a quiet job holds none.
  void read(Operation& operation, int fd, Operation::Handler handler) {
    start(operation, Operation::Kind::read, fd, POLLIN, std::move(handler));
  }
  /// A hang-up ends the wait too. With io_uring, so does the end of a socket's input (POLLRDHUP).
  void await(Operation& operation, int fd, short events, Operation::Handler handler) {
    start(operation, Operation::Kind::wait, fd, events, std::move(handler));
  }
  void await_readable(Operation& operation, int fd, Operation::Handler handler) {
    await(operation, fd, POLLIN, std::move(handler));
  }
  void await_writable(Operation& operation, int fd, Operation::Handler handler) {
    await(operation, fd, POLLOUT, std::move(handler));
  }
  /// Makes the operation complete soon, with ECANCELED unless it had already finished.
  virtual void cancel(Operation& operation) = 0;
  virtual void close(Fd fd) = 0;

  /// Hands pending operations to the kernel.
  virtual void flush() = 0;
  /// Flushes, then collects completions. Waits up to `max_wait` if there is none.
  virtual void harvest(std::optional<Duration> max_wait) = 0;
  /// Runs the handler of one operation that was harvested. False if there is none.
  bool dispatch_one();
  /// Readable when `harvest` would find something.
  virtual int descriptor() const = 0;

 protected:
  struct Completed {
    Operation* operation = nullptr;
    Completion completion;
  };

  virtual void submit(Operation& operation) = 0;
  virtual std::optional<Completed> take() = 0;

 private:
  void start(Operation& operation, Operation::Kind kind, int fd, short events,
             Operation::Handler handler);
};

Fallible<std::unique_ptr<EventSource>> open_ring();
Fallible<std::unique_ptr<EventSource>> open_epoll();

struct Unmap {
  std::size_t size = 0;
  void operator()(char* start) const { munmap(start, size); }
};
/// Page-aligned memory that costs nothing until it is touched.
using Mapping = std::unique_ptr<char, Unmap>;

inline Fallible<Mapping> map_memory(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return os_error(Stage::backend, "allocate buffers");
  return Mapping(static_cast<char*>(start), Unmap{size});
}

/// Reads with a plain read(2). `buffer` must hold `kReadBufferSize` bytes.
inline Completion read_now(int fd, char* buffer) {
  const ssize_t size = ::read(fd, buffer, kReadBufferSize);
  if (size < 0) return {errno, {}};
  return {0, {buffer, static_cast<std::size_t>(size)}};
}

}  // namespace ringfence
