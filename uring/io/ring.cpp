#include <liburing.h>

#include <vector>

#include "core/support/try.hpp"
#include "uring/io/event_source.hpp"

namespace ringfence {
namespace {

constexpr unsigned kSubmissionSlots = 256;
constexpr unsigned kCompletionSlots = 4096;
constexpr unsigned kBuffers = 4;
constexpr std::size_t kBufferRingSize = 64U << 10U;  // At least one page on any machine.
constexpr int kBufferGroup = 0;
/// A queued close still holds its descriptor, so only a few may wait.
constexpr unsigned kMostQueuedCloses = 6;

class Ring final : public EventSource {
 public:
  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() override {
    if (!is_open_) return;
    if (works_) flush();
    // The kernel tears a ring down later, and must not write to these buffers meanwhile.
    if (buffer_ring_ != nullptr) io_uring_unregister_buf_ring(&ring_, kBufferGroup);
    io_uring_queue_exit(&ring_);
  }

  Fallible<> open() {
    memory_ = RF_TRY(map_memory(kBufferRingSize + (kBuffers + 1) * kReadBufferSize));
    int result = -EINVAL;
    for (const unsigned optional : {IORING_SETUP_COOP_TASKRUN | IORING_SETUP_SUBMIT_ALL, 0U}) {
      io_uring_params parameters{};
      parameters.flags = IORING_SETUP_CQSIZE | optional;
      parameters.cq_entries = kCompletionSlots;
      if (result == -EINVAL)
        result = io_uring_queue_init_params(kSubmissionSlots, &ring_, &parameters);
    }
    if (result < 0) return os_error(Stage::backend, "set up io_uring", {}, -result);
    is_open_ = true;
    if ((ring_.features & IORING_FEAT_EXT_ARG) == 0) {
      return Fault{Stage::backend, ENOTSUP, "io_uring here is too old; it needs Linux 5.11"};
    }
    provide_buffers();
    // A seccomp filter may allow io_uring_setup but deny io_uring_enter, so try a no-op.
    io_uring_prep_nop(next_entry(nullptr));
    __kernel_timespec limit{1, 0};
    io_uring_cqe* first = nullptr;
    result = io_uring_submit_and_wait_timeout(&ring_, &first, 1, &limit, nullptr);
    if (result < 0) return os_error(Stage::backend, "use io_uring", {}, -result);
    works_ = true;
    return Ok{};
  }

  void cancel(Operation& operation) override {
    io_uring_prep_cancel(next_entry(nullptr), &operation, 0);
  }

  void close(Fd fd) override {
    if (!fd) return;
#ifdef RINGFENCE_UNDER_TSAN
    // TSan cannot see the ring close a descriptor, and would take its number's next use for a race.
    return flush();
#endif
    io_uring_sqe* entry = next_entry(nullptr);
    io_uring_prep_close(entry, fd.release());
    if ((ring_.features & IORING_FEAT_CQE_SKIP) != 0) entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    if (++queued_closes_ >= kMostQueuedCloses) flush();
  }

  void flush() override {
    queued_closes_ = 0;
    while (io_uring_sq_ready(&ring_) > 0) {
      // Older kernels accept no more submissions until their backlog of completions is collected.
      if (io_uring_submit(&ring_) <= 0) collect();
    }
  }

  void harvest(std::optional<Duration> max_wait) override {
    queued_closes_ = 0;
    if (max_wait == Duration::zero() || next_ < harvested_.size()) {
      io_uring_submit_and_get_events(&ring_);
    } else if (max_wait) {
      const timespec limit = to_timespec(*max_wait);
      __kernel_timespec kernel_limit{limit.tv_sec, limit.tv_nsec};
      io_uring_cqe* first = nullptr;
      io_uring_submit_and_wait_timeout(&ring_, &first, 1, &kernel_limit, nullptr);
    } else {
      io_uring_submit_and_wait(&ring_, 1);
    }
    collect();
  }

  int descriptor() const override { return ring_.ring_fd; }

 private:
  struct Harvested {
    Operation* operation;
    int result;
    unsigned flags;
  };

  void submit(Operation& operation) override {
    io_uring_sqe* entry = next_entry(&operation);
    if (operation.kind() == Operation::Kind::read && buffer_ring_ != nullptr) {
      io_uring_prep_read(entry, operation.fd(), nullptr, kReadBufferSize, ~0ULL);
      entry->flags |= IOSQE_BUFFER_SELECT;
      entry->buf_group = kBufferGroup;
    } else {
      io_uring_prep_poll_add(entry, operation.fd(), static_cast<unsigned>(operation.events()));
    }
  }

  std::optional<Completed> take() override {
    if (lent_) give_back(*std::exchange(lent_, std::nullopt));
    if (next_ == harvested_.size()) {
      harvested_.clear();
      next_ = 0;
      return std::nullopt;
    }
    const Harvested done = harvested_[next_++];
    if ((done.flags & IORING_CQE_F_BUFFER) != 0) lent_ = done.flags >> IORING_CQE_BUFFER_SHIFT;
    return Completed{done.operation, completion_of(done)};
  }

  Completion completion_of(const Harvested& done) const {
    const bool only_polled =
        done.operation->kind() == Operation::Kind::read && buffer_ring_ == nullptr;
    // ENOBUFS means that many pipes were ready at once. A retry would only queue them again.
    if (done.result == -ENOBUFS || (only_polled && done.result >= 0)) {
      return read_now(done.operation->fd(), buffer(kBuffers));
    }
    if (done.result < 0) return {-done.result, {}};
    if (done.operation->kind() == Operation::Kind::wait)
      return {.events = static_cast<short>(done.result)};
    if (!lent_) return {};
    return {0, {buffer(*lent_), static_cast<std::size_t>(done.result)}};
  }

  char* buffer(unsigned index) const {
    return memory_.get() + kBufferRingSize + index * kReadBufferSize;
  }

  /// Before Linux 5.19 there are no buffer rings, and a read is a poll followed by read(2).
  void provide_buffers() {
    io_uring_buf_reg registration{};
    registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory_.get());
    registration.ring_entries = kBuffers;
    registration.bgid = kBufferGroup;
    if (io_uring_register_buf_ring(&ring_, &registration, 0) != 0) return;
    buffer_ring_ = reinterpret_cast<io_uring_buf_ring*>(memory_.get());
    for (unsigned index = 0; index < kBuffers; ++index) give_back(index);
  }

  void give_back(unsigned index) {
    // Not io_uring_buf_ring_add: in C++, some releases of its header misplace the array.
    auto& slot = reinterpret_cast<io_uring_buf*>(buffer_ring_)[buffer_ring_->tail % kBuffers];
    slot.addr = reinterpret_cast<std::uintptr_t>(buffer(index));
    slot.len = kReadBufferSize;
    slot.bid = static_cast<std::uint16_t>(index);
    io_uring_buf_ring_advance(buffer_ring_, 1);
  }

  io_uring_sqe* next_entry(Operation* operation) {
    if (io_uring_sq_space_left(&ring_) == 0) flush();
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    io_uring_sqe_set_data(entry, operation);  // liburing's prep functions leave it alone.
    return entry;
  }

  void collect() {
    unsigned head = 0;
    unsigned count = 0;
    io_uring_cqe* done = nullptr;
    io_uring_for_each_cqe(&ring_, head, done) {
      ++count;
      auto* operation = static_cast<Operation*>(io_uring_cqe_get_data(done));
      if (operation != nullptr) harvested_.push_back({operation, done->res, done->flags});
    }
    io_uring_cq_advance(&ring_, count);
  }

  io_uring ring_{};
  bool is_open_ = false;
  bool works_ = false;
  Mapping memory_;  // The buffer ring, its buffers, and one more for direct reads.
  io_uring_buf_ring* buffer_ring_ = nullptr;
  std::optional<unsigned> lent_;
  std::vector<Harvested> harvested_;
  std::size_t next_ = 0;
  unsigned queued_closes_ = 0;
};

}  // namespace

Fallible<std::unique_ptr<EventSource>> open_ring() {
  auto ring = std::make_unique<Ring>();
  RF_CHECK(ring->open());
  return std::unique_ptr<EventSource>(std::move(ring));
}

}  // namespace ringfence
