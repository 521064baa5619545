#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/os/thread.hpp"
#include "tools/io/memory_reserve.hpp"

namespace ringfence {

/// From this many bytes on, memory is slow enough to free that the loop should not do it.
inline constexpr std::size_t kSlowToFree = 1U << 20U;

/// Returns a pointer whose last owner frees the value on a short-lived thread, if it is large.
template <class T>
std::shared_ptr<T> share_value(T value, std::size_t bytes) {
  if (bytes < kSlowToFree) return std::make_shared<T>(std::move(value));
  return {new T(std::move(value)), [](T* last) {
            auto thread =
                start_thread([owned = std::unique_ptr<T>(last)]() mutable { owned.reset(); });
            if (thread) thread->detach();
          }};
}

/// The result of work in a `ThreadPool`. Destroying it abandons the work, and does not wait for it.
template <class T>
class Pending {
 public:
  /// Empty until the work is done.
  std::optional<Result<T>> take() { return is_done() ? std::move(*result_) : std::nullopt; }

 private:
  friend class ThreadPool;

  bool is_done() const { return !*on_done_; }

  std::shared_ptr<std::optional<Result<T>>> result_ = std::make_shared<std::optional<Result<T>>>();
  std::shared_ptr<std::function<void()>> on_done_;  // Only the loop touches it.
};

/// Runs work for the event loop that is slow, or that may never return, such as a call on a file
/// system that hangs. No work waits for other work, since the pool starts a thread if none is idle.
class ThreadPool {
 public:
  /// `wake` is called from any thread when `deliver` has something to do.
  explicit ThreadPool(std::function<void()> wake);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Waits a moment for the work that is under way, and then leaves it to itself.
  ~ThreadPool();

  /// `work` returns a `Result<T>`, and must own all that it uses, since it may outlive the pool.
  template <class T>
  Pending<T> start(std::function<Result<T>()> work, std::function<void()> on_done) {
    Pending<T> pending;
    pending.on_done_ = std::make_shared<std::function<void()>>(std::move(on_done));
    push([work = std::move(work),
          result = pending.result_] { *result = unless_out_of_memory(work); },
         pending.on_done_);
    return pending;
  }

  /// Call on the loop. It makes the finished results available, and calls their `on_done`.
  void deliver();

 private:
  struct Shared;

  void push(std::function<void()> work, std::weak_ptr<std::function<void()>> on_done);

  std::shared_ptr<Shared> shared_;
};

}  // namespace ringfence
