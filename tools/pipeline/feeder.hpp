#pragma once

#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "core/os/thread.hpp"
#include "core/support/try.hpp"
#include "tools/io/memory_reserve.hpp"

namespace ringfence {

/// A thread that reads input ahead of the event loop, into a queue of bounded size.
template <class Item>
class Feeder {
 public:
  /// Returns the next item, or none at the end. It must give up once `stop_fd` is readable.
  using Source = std::function<Result<std::optional<Item>>()>;

  Feeder() : stop_(eventfd(0, EFD_CLOEXEC)) {}
  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;
  ~Feeder() { stop(); }

  int stop_fd() const { return stop_.get(); }

  /// `wake` is called when an item arrives after a `take` found none, and when the input ends.
  Status start(Source source, std::function<void()> wake) {
    if (!stop_) return os_error(Stage::input, "make an eventfd", {}, EMFILE);
    wake_ = std::move(wake);
    thread_ = RF_TRY(start_thread([this, source = std::move(source)] { run(source); }));
    return Ok{};
  }

  /// Stops reading. Items that are already queued can still be taken.
  void stop() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    eventfd_write(stop_.get(), 1);
    has_room_.notify_one();
  }

  std::optional<Item> take() {
    const std::scoped_lock lock(mutex_);
    starved_ = items_.empty();
    if (starved_) return std::nullopt;
    Item item = std::move(items_.front());
    items_.pop_front();
    bytes_ -= item.weight();
    if (is_low()) has_room_.notify_one();
    return item;
  }

  /// Returns how the input ended, once it has ended and every item has been taken.
  std::optional<Status> end() {
    const std::scoped_lock lock(mutex_);
    return items_.empty() ? end_ : std::nullopt;
  }

 private:
  static constexpr std::size_t kMostBytes = 256U << 10U;

  // A full queue is refilled only when it is half empty, so the thread is not woken for each item.
  bool is_low() const { return bytes_ <= kMostBytes / 2; }

  void run(const Source& source) {
    for (bool more = true; more;) {
      auto next = unless_out_of_memory(std::cref(source));
      std::unique_lock lock(mutex_);
      more = next && *next && !stopped_;
      if (next && *next) {
        bytes_ += (*next)->weight();
        items_.push_back(std::move(**next));
      }
      if (!more) end_ = next || stopped_ ? Status(Ok{}) : next.error();
      if (std::exchange(starved_, false) || !more) wake_();
      if (more && bytes_ >= kMostBytes) has_room_.wait(lock, [&] { return stopped_ || is_low(); });
    }
  }

  Fd stop_;
  std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::deque<Item> items_;
  std::size_t bytes_ = 0;
  std::optional<Status> end_;
  bool starved_ = false;
  bool stopped_ = false;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace ringfence
