#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>

#include "core/job/bounds.hpp"
#include "core/os/thread.hpp"
#include "core/support/try.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Callers only change the supervisor's queues, under the lock. Everything that touches io_uring
/// happens on `thread_`, since the kernel ties each request to the thread that made it.
class ThreadedSupervisor::Shared {
 public:
  Shared() = default;
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() {
    const std::scoped_lock lock(mutex);
    ending_ = true;
    if (supervisor) supervisor->wake();
  }

  Status start(const Options& options) {
    std::promise<Status> created;
    auto answer = created.get_future();
    thread_ = RF_TRY(start_thread(
        [this, &options, created = std::move(created)]() mutable { run(options, created); }));
    return answer.get();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::optional<Supervisor> supervisor;
  bool accepting = true;
  std::size_t writers_waiting = 0;

 private:
  void run(const Options& options, std::promise<Status>& created) {
    auto made = Supervisor::create(options);
    if (!made) return created.set_value(made.error());
    std::unique_lock lock(mutex);
    const int descriptor = supervisor.emplace(std::move(*made)).descriptor();
    created.set_value(Ok{});
    while (!ending_) {
      supervisor->poll();
      const bool has_news = supervisor->has_event() || writers_waiting > 0;
      lock.unlock();
      if (has_news) changed.notify_all();
      wait_for(descriptor, POLLIN, std::nullopt);
      lock.lock();
    }
    supervisor.reset();
  }

  bool ending_ = false;
  std::jthread thread_;  // Last, so that it is joined before the rest is destroyed.
};

Result<ThreadedSupervisor> ThreadedSupervisor::create(const Options& options) {
  auto shared = std::make_unique<Shared>();
  RF_CHECK(shared->start(options));
  return ThreadedSupervisor(std::move(shared));
}

ThreadedSupervisor::ThreadedSupervisor(std::unique_ptr<Shared> shared)
    : shared_(std::move(shared)) {}
ThreadedSupervisor::ThreadedSupervisor(ThreadedSupervisor&& other) noexcept = default;
ThreadedSupervisor& ThreadedSupervisor::operator=(ThreadedSupervisor&& other) noexcept = default;
ThreadedSupervisor::~ThreadedSupervisor() = default;

Result<std::string> ThreadedSupervisor::submit(Job job) {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->submit(std::move(job));
}

bool ThreadedSupervisor::cancel(std::string_view id) {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->cancel(id);
}

void ThreadedSupervisor::cancel_all(bool at_once) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->supervisor->cancel_all(at_once);
}

Status ThreadedSupervisor::write_input(std::string_view id, std::string_view bytes) {
  std::unique_lock lock(shared_->mutex);
  while (true) {
    Status written = shared_->supervisor->write_input(id, bytes);
    if (written || written.error().code != EAGAIN) return written;
    ++shared_->writers_waiting;
    shared_->changed.wait(lock);
    --shared_->writers_waiting;
  }
}

Status ThreadedSupervisor::close_input(std::string_view id) {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->close_input(id);
}

Status ThreadedSupervisor::signal(std::string_view id, int number) {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->signal(id, number);
}

Status ThreadedSupervisor::resize(std::string_view id, unsigned rows, unsigned columns) {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->resize(id, rows, columns);
}

Stats ThreadedSupervisor::stats() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->stats();
}

std::vector<JobStatus> ThreadedSupervisor::jobs() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->supervisor->jobs();
}

void ThreadedSupervisor::shut_down() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->supervisor->drain();
  shared_->accepting = false;
  shared_->changed.notify_all();
}

std::optional<Event> ThreadedSupervisor::next(std::optional<Duration> max_wait) {
  std::unique_lock lock(shared_->mutex);
  Supervisor& supervisor = *shared_->supervisor;
  const auto is_over = [&] { return !shared_->accepting && supervisor.live() == 0; };
  const auto is_settled = [&] { return supervisor.has_event() || is_over(); };
  if (max_wait) {
    shared_->changed.wait_for(lock, std::clamp(*max_wait, Duration::zero(), kLongestDuration),
                              is_settled);
  } else {
    shared_->changed.wait(lock, is_settled);
  }
  auto event = supervisor.next();
  if (is_over()) shared_->changed.notify_all();
  return event;
}

}  // namespace ringfence
