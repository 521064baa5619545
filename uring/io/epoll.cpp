#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "core/support/try.hpp"
#include "uring/io/event_source.hpp"

namespace ringfence {
namespace {

class Epoll final : public EventSource {
 public:
  Epoll(Fd epoll, Mapping buffer) : epoll_(std::move(epoll)), buffer_(std::move(buffer)) {}

  void cancel(Operation& operation) override {
    Waiters& watch = watch_of(operation.fd());
    if (watch.slot_for(operation) != &operation) return;
    watch.slot_for(operation) = nullptr;
    ready_.push_back({&operation, {ECANCELED, {}}});
    if (watch.interest() != 0) return arm(operation.fd());
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, operation.fd(), nullptr);
    watch.registered = false;
  }

  void close(Fd fd) override {
    if (!fd) return;
    assert(watch_of(fd.get()).interest() == 0);
    watch_of(fd.get()) = {};
  }

  void flush() override {
    for (const int fd : std::exchange(unarmed_, {})) arm(fd);
  }

  void harvest(std::optional<Duration> max_wait) override {
    using std::chrono::milliseconds;
    flush();
    constexpr milliseconds kLongest = std::chrono::hours(24);
    auto limit =
        std::chrono::ceil<milliseconds>(std::min<Duration>(max_wait.value_or(kLongest), kLongest));
    if (!unarmed_.empty()) limit = std::min(limit, milliseconds(1));
    std::array<epoll_event, 256> events;  // NOLINT(*-member-init): filled by epoll_wait
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(),
                                 ready_.empty() ? static_cast<int>(limit.count()) : 0);
    for (const epoll_event& event :
         std::span(events.data(), static_cast<std::size_t>(std::max(count, 0)))) {
      note(event.data.fd, event.events);
    }
  }

  int descriptor() const override { return epoll_.get(); }

 private:
  /// The operations that wait on one descriptor.
  struct Waiters {
    Operation* in = nullptr;
    Operation* out = nullptr;
    bool registered = false;

    Operation*& slot_for(const Operation& operation) {
      return operation.events() == POLLOUT ? out : in;
    }
    static std::uint32_t interest_of(const Operation* operation) {
      return operation == nullptr
                 ? 0
                 : static_cast<std::uint32_t>(operation->events()) | EPOLLHUP | EPOLLERR;
    }
    std::uint32_t interest() const { return interest_of(in) | interest_of(out); }
  };

  void submit(Operation& operation) override {
    Operation*& slot = watch_of(operation.fd()).slot_for(operation);
    assert(slot == nullptr);
    slot = &operation;
    arm(operation.fd());
  }

  std::optional<Completed> take() override {
    if (ready_.empty()) return std::nullopt;
    Completed done = ready_.front();
    ready_.pop_front();
    if (done.completion.error == 0 && done.operation->kind() == Operation::Kind::read) {
      done.completion = read_now(done.operation->fd(), buffer_.get());
    }
    return done;
  }

  void note(int fd, std::uint32_t events) {
    Waiters& watch = watch_of(fd);
    for (Operation** slot : {&watch.in, &watch.out}) {
      if ((events & Waiters::interest_of(*slot)) != 0)
        ready_.push_back({std::exchange(*slot, nullptr), {.events = static_cast<short>(events)}});
    }
    arm(fd);  // EPOLLONESHOT disarmed both directions, and one may still be waiting.
  }

  Waiters& watch_of(int fd) {
    const auto index = static_cast<std::size_t>(fd);
    if (index >= watches_.size()) watches_.resize(index + 1);
    return watches_[index];
  }

  void arm(int fd) {
    Waiters& watch = watch_of(fd);
    if (watch.interest() == 0) return;
    epoll_event event{watch.interest() | EPOLLONESHOT, {.fd = fd}};
    if (epoll_ctl(epoll_.get(), watch.registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) ==
        0) {
      watch.registered = true;
    } else {
      unarmed_.push_back(fd);  // The kernel is short of memory or of watches.
    }
  }

  Fd epoll_;
  Mapping buffer_;
  std::vector<Waiters> watches_;
  std::deque<Completed> ready_;
  std::vector<int> unarmed_;
};

}  // namespace

Fallible<std::unique_ptr<EventSource>> open_epoll() {
  Fd epoll = RF_TRY(checked_fd(epoll_create1(EPOLL_CLOEXEC), Stage::backend, "set up epoll"));
  // A seccomp filter may allow epoll_create1 but deny the rest, which would make the loop spin.
  const Pipe trial = RF_TRY(make_pipe());
  epoll_event event{EPOLLIN, {}};
  RF_CHECK(checked(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, trial.read.get(), &event), Stage::backend,
                   "use epoll"));
  RF_CHECK(checked(epoll_wait(epoll.get(), &event, 1, 0), Stage::backend, "use epoll"));
  RF_CHECK(checked(epoll_ctl(epoll.get(), EPOLL_CTL_DEL, trial.read.get(), nullptr), Stage::backend,
                   "use epoll"));
  Mapping buffer = RF_TRY(map_memory(kReadBufferSize));
  return std::unique_ptr<EventSource>(std::make_unique<Epoll>(std::move(epoll), std::move(buffer)));
}

}  // namespace ringfence
