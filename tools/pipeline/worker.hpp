// tools/pipeline keeps blocking I/O off the event loop's thread, so that a slow disk or reader
// never delays a job's deadline. A `Worker` (this file) takes work from the loop, and a `Feeder`
// (feeder.hpp) reads input for it. `Printer` (printer.hpp) is the worker for stdout and stderr.
// Data that may not fit in memory goes to temporary files: see spill.hpp and external_sort.hpp.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "core/os/thread.hpp"
#include "core/support/try.hpp"
#include "ringfence/job.hpp"
#include "tools/io/memory_reserve.hpp"

namespace ringfence {

/// A thread that does blocking work for the event loop, a batch of items at a time. The loop never
/// waits for it. Instead, the loop stops pushing items while the backlog is too large.
template <class Item>
class Worker {
 public:
  /// Handles a batch. It may return a delay after which to call it again, even with no items.
  using Handler = std::function<Result<std::optional<Duration>>(std::vector<Item>&)>;

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Waits for the items pushed so far.
  ~Worker() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_one();
  }

  /// `wake` is called if the handler fails, and as described at `backlog_exceeds`.
  Status start(Handler handler, std::function<void()> wake) {
    handler_ = std::move(handler);
    wake_ = std::move(wake);
    thread_ = RF_TRY(start_thread([this] { run(); }));
    return Ok{};
  }

  void push(Item item, std::size_t bytes) {
    std::unique_lock lock(mutex_);
    if (error_) return;
    items_.push_back(std::move(item));
    backlog_ += bytes + sizeof(Item);
    queued_ += bytes + sizeof(Item);
    const bool rouse = std::exchange(asleep_, false) || queued_ >= kWorthWaking;
    lock.unlock();
    if (rouse) changed_.notify_one();
  }

  /// If this returns true, `wake` will be called when the backlog next shrinks.
  bool backlog_exceeds(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (backlog_ <= bytes) return false;
    watched_ = true;
    changed_.notify_one();
    return true;
  }

  std::optional<Error> error() {
    const std::scoped_lock lock(mutex_);
    return error_;
  }

 private:
  // After a batch, the thread lets items gather for this long, so that it is not woken for each.
  static constexpr Duration kLinger = std::chrono::milliseconds(10);
  static constexpr std::size_t kWorthWaking = 256U << 10U;

  void run() {
    std::optional<Duration> again;
    std::unique_lock lock(mutex_);
    while (!error_ && !(closing_ && items_.empty())) {
      const auto has_work = [&] { return closing_ || !items_.empty(); };
      asleep_ = !has_work();
      if (again) {
        changed_.wait_for(lock, *again, has_work);
      } else {
        changed_.wait(lock, has_work);
      }
      asleep_ = false;
      again = work_once(lock);
      changed_.wait_for(lock, kLinger,
                        [&] { return closing_ || watched_ || queued_ >= kWorthWaking; });
    }
  }

  std::optional<Duration> work_once(std::unique_lock<std::mutex>& lock) {
    std::vector<Item> batch = std::exchange(items_, {});
    const std::size_t bytes = std::exchange(queued_, 0);
    lock.unlock();
    const auto done = unless_out_of_memory([&] { return handler_(batch); });
    batch.clear();
    lock.lock();
    backlog_ -= bytes;
    if (!done) {
      error_ = done.error();
      items_.clear();
      backlog_ = 0;
    }
    if (std::exchange(watched_, false) || error_) wake_();
    return done ? *done : std::nullopt;
  }

  Handler handler_;
  std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Item> items_;
  std::size_t queued_ = 0;   // The bytes in `items_`.
  std::size_t backlog_ = 0;  // `queued_` plus the bytes of the batch being handled.
  std::optional<Error> error_;
  bool asleep_ = false;
  bool watched_ = false;
  bool closing_ = false;
  std::jthread thread_;  // Last, so that it is joined first.
};

inline constexpr std::optional<Duration> kOnlyWithItems;

}  // namespace ringfence
