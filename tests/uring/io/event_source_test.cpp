// Both back ends, and the timers on them, against the real kernel.
#include "uring/io/event_source.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <array>
#include <vector>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "ringfence/supervisor.hpp"
#include "tests/helpers/host_probes.hpp"
#include "uring/io/timers.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

class EventSources : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::io_uring && !host_has_io_uring())
      GTEST_SKIP() << "this host has no io_uring";
    auto opened = GetParam() == Backend::io_uring ? open_ring() : open_epoll();
    ASSERT_TRUE(opened) << opened.error().message;
    source_ = std::move(*opened);
  }

  void complete(const Operation& operation) {
    while (operation.in_flight()) {
      source_->harvest(std::nullopt);
      while (source_->dispatch_one()) {
      }
    }
  }

  std::unique_ptr<EventSource> source_;
};

TEST_P(EventSources, AHandlerMayDestroyItsOperation) {
  Pipe pipe = std::move(*make_pipe(O_NONBLOCK));
  auto reading = std::make_unique<Operation>();
  std::string got;
  source_->read(*reading, pipe.read.get(), [&](const Completion& completion) {
    reading.reset();
    got = completion.bytes;
  });
  ASSERT_TRUE(write_all(pipe.write.get(), "bytes"));
  while (reading) {
    source_->harvest(std::nullopt);
    source_->dispatch_one();
  }
  EXPECT_EQ(got, "bytes");
}

TEST_P(EventSources, OneSocketWaitsInBothDirectionsAndEachEndsAlone) {
  const SocketPair sockets = std::move(*make_socket_pair());
  int sent = 0;
  while (send_packet(sockets.near.get(), "x", {}, MSG_DONTWAIT)) ++sent;
  Operation in;
  Operation out;
  std::vector<int> errors;
  const auto note = [&](const Completion& completion) { errors.push_back(completion.error); };
  source_->await_readable(in, sockets.near.get(), note);
  source_->await_writable(out, sockets.near.get(), note);
  source_->cancel(in);
  complete(in);

  std::array<char, 8> buffer{};
  std::size_t received = 0;
  source_->await_readable(in, sockets.near.get(), [&](const Completion&) {
    received = receive_packet(sockets.near.get(), buffer)->fds.size();
  });
  ASSERT_TRUE(send_packet(sockets.far.get(), "y", std::array{sockets.far.get()}));
  complete(in);
  EXPECT_EQ(received, 1U);
  EXPECT_TRUE(out.in_flight());

  for (; sent > 0; --sent) ASSERT_TRUE(receive_packet(sockets.far.get(), buffer));
  complete(out);
  EXPECT_EQ(errors, (std::vector{ECANCELED, 0}));
}

TEST_P(EventSources, TimersFireInOrderAndEndWithTheirOwners) {
  Timers timers(*source_, Fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)));
  std::string fired;
  Timer first(timers);
  Timer second(timers);
  const Instant now = clock_now();
  second.set(now, [&] { fired += "replaced "; });
  second.set(now + 2ms, [&] { fired += "second"; });
  first.set(now + 1ms, [&] { fired += "first "; });
  Timer(timers).set(now, [&] { fired += "gone "; });
  while (!fired.ends_with("second")) {
    timers.arm();
    source_->harvest(std::nullopt);
    while (source_->dispatch_one()) timers.fire_due();
  }
  EXPECT_EQ(fired, "first second");
}

INSTANTIATE_TEST_SUITE_P(, EventSources, testing::Values(Backend::io_uring, Backend::epoll),
                         [](const auto& each) { return std::string(to_string(each.param)); });

}  // namespace
}  // namespace ringfence
