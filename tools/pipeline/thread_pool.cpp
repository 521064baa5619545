#include "tools/pipeline/thread_pool.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

namespace ringfence {

struct ThreadPool::Shared {
  static constexpr auto kIdleLifetime = std::chrono::seconds(5);

  using OnDone = std::weak_ptr<std::function<void()>>;

  /// Call with the lock held, and a task in the queue.
  void run_one(std::unique_lock<std::mutex>& lock) {
    auto [work, on_done] = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    if (!on_done.expired()) work();
    work = nullptr;
    lock.lock();
    done.push_back(std::move(on_done));
    if (wake && done.size() == 1) wake();
  }

  void serve() {
    std::unique_lock lock(mutex);
    while (has_work.wait_for(lock, kIdleLifetime, [this] { return !wake || !queue.empty(); }) &&
           wake) {
      --idle;
      run_one(lock);
      ++idle;
    }
    --idle;
    --threads;
    has_ended.notify_all();
  }

  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_ended;
  std::function<void()> wake;  // Null once the pool is gone.
  std::deque<std::pair<std::function<void()>, OnDone>> queue;
  std::vector<OnDone> done;
  std::size_t threads = 0;
  std::size_t idle = 0;
};

ThreadPool::ThreadPool(std::function<void()> wake) : shared_(std::make_shared<Shared>()) {
  shared_->wake = std::move(wake);
}

ThreadPool::~ThreadPool() {
  std::unique_lock lock(shared_->mutex);
  shared_->wake = nullptr;
  shared_->has_work.notify_all();
  shared_->has_ended.wait_for(lock, std::chrono::seconds(1),
                              [this] { return shared_->threads == 0; });
}

void ThreadPool::push(std::function<void()> work, std::weak_ptr<std::function<void()>> on_done) {
  std::unique_lock lock(shared_->mutex);
  shared_->queue.emplace_back(std::move(work), std::move(on_done));
  if (shared_->queue.size() <= shared_->idle) {
    lock.unlock();
    return shared_->has_work.notify_one();
  }
  if (auto thread = start_thread([shared = shared_] { shared->serve(); })) {
    thread->detach();
    ++shared_->threads;
    ++shared_->idle;
  } else if (shared_->threads == 0) {
    shared_->run_one(lock);  // Late deadlines are better than a client that is never served.
  }
}

void ThreadPool::deliver() {
  std::unique_lock lock(shared_->mutex);
  const auto done = std::exchange(shared_->done, {});
  lock.unlock();
  for (const auto& each : done) {
    if (const auto on_done = each.lock()) std::exchange(*on_done, nullptr)();
  }
}

}  // namespace ringfence
