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

/// A thread that does blocking work for the loop, a batch of items at a time. The loop never waits
/// for it: it looks at the backlog, and stops feeding it.
template <class Item>
class Worker {
 public:
  /// Returns when it wants to be called again even without items.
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

  /// `wake` is called after a failure, and after progress that someone has asked about.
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

  /// If so, `wake` is called when the backlog next shrinks.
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
  // After a batch it lingers rather than sleeps, so that a busy loop need not wake it per item.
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
  std::size_t backlog_ = 0;  // Those, and the batch under way.
  std::optional<Error> error_;
  bool asleep_ = false;
  bool watched_ = false;
  bool closing_ = false;
  std::jthread thread_;  // Last, so that it is joined first.
};

inline constexpr std::optional<Duration> kOnlyWithItems;

}  // namespace ringfence
