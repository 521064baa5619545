#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "core/support/try.hpp"
#include "uring/io/event_source.hpp"
#include "uring/io/read_buffer.hpp"

namespace ringfence {
namespace {

class Epoll final : public EventSource {
 public:
  Epoll(Fd epoll, Mapping buffer) : epoll_(std::move(epoll)), buffer_(std::move(buffer)) {}

  void read(int fd, Token token) override { request(fd, token, true); }
  void await_readable(int fd, Token token) override { request(fd, token, false); }

  void cancel(int fd, Token /*token*/) override {
    Watch& watch = watch_of(fd);
    if (!std::exchange(watch.waiting, false)) return;
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
    std::erase(unarmed_, fd);
    watch.registered = false;
    watch.cancelled = true;
    ready_.push_back(fd);
  }

  void close(Fd fd) override {
    if (fd) watch_of(fd.get()) = {};
  }

  void flush() override {
    for (const int fd : std::exchange(unarmed_, {})) arm(fd);
  }

  void harvest(std::optional<Duration> patience) override {
    using std::chrono::milliseconds;
    flush();
    constexpr milliseconds kLongest = std::chrono::hours(24);
    auto limit =
        std::chrono::ceil<milliseconds>(std::min<Duration>(patience.value_or(kLongest), kLongest));
    if (!unarmed_.empty()) limit = std::min(limit, milliseconds(1));
    std::array<epoll_event, 256> events;  // NOLINT(*-member-init): filled by epoll_wait
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(),
                                 ready_.empty() ? static_cast<int>(limit.count()) : 0);
    for (const epoll_event& event :
         std::span(events.data(), static_cast<std::size_t>(std::max(count, 0)))) {
      watch_of(event.data.fd).waiting = false;
      ready_.push_back(event.data.fd);
    }
  }

  std::optional<Completion> take() override {
    if (ready_.empty()) return std::nullopt;
    const int fd = ready_.front();
    ready_.pop_front();
    Watch& watch = watch_of(fd);
    if (std::exchange(watch.cancelled, false)) return Completion{watch.token, ECANCELED, {}};
    return watch.reads ? read_now(fd, watch.token, buffer_.get()) : Completion{watch.token, 0, {}};
  }

  int descriptor() const override { return epoll_.get(); }

 private:
  struct Watch {
    Token token;
    bool reads = false;
    bool waiting = false;
    bool registered = false;
    bool cancelled = false;
  };

  Watch& watch_of(int fd) {
    const auto index = static_cast<std::size_t>(fd);
    if (index >= watches_.size()) watches_.resize(index + 1);
    return watches_[index];
  }

  void request(int fd, Token token, bool reads) {
    Watch& watch = watch_of(fd);
    watch = {token, reads, true, watch.registered, false};
    arm(fd);
  }

  void arm(int fd) {
    Watch& watch = watch_of(fd);
    epoll_event event{EPOLLIN | EPOLLONESHOT, {.fd = fd}};
    if (epoll_ctl(epoll_.get(), watch.registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) ==
        0) {
      watch.registered = true;
    } else {
      unarmed_.push_back(fd);  // The kernel is short of memory or of watches.
    }
  }

  Fd epoll_;
  Mapping buffer_;
  std::vector<Watch> watches_;
  std::deque<int> ready_;
  std::vector<int> unarmed_;
};

}  // namespace

Fallible<std::unique_ptr<EventSource>> open_epoll() {
  Fd epoll = RF_TRY(checked_fd(epoll_create1(EPOLL_CLOEXEC), Stage::backend, "set up epoll"));
  Mapping buffer = RF_TRY(map_memory(kReadBufferSize));
  return std::unique_ptr<EventSource>(std::make_unique<Epoll>(std::move(epoll), std::move(buffer)));
}

}  // namespace ringfence
