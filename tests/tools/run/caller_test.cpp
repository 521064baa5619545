#include "tools/run/caller.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <vector>

namespace ringfence {
namespace {

/// Signals this thread at each wait. Its job ends only at the fifth.
class SignallingLink final : public SessionLink {
 public:
  explicit SignallingLink(bool is_abandonable) : is_abandonable_(is_abandonable) {}

  Status begin() override { return Ok{}; }
  Status send(Control control) override {
    sent.push_back(control);
    return Ok{};
  }
  bool may_be_abandoned() const override { return is_abandonable_; }
  Result<std::string> receive(int /*wake*/, std::optional<Duration> /*max_wait*/) override {
    if (++waits_ < 5) return std::string(raise(SIGUSR2) == 0 ? "" : "cannot signal\n");
    return std::string(R"({"event":"result","record":{}})"
                       "\n"
                       R"({"event":"exit","status":137,"messages":["last words"]})"
                       "\n");
  }

  std::vector<Control> sent;

 private:
  bool is_abandonable_;
  int waits_ = 0;
};

class CallerSignals : public testing::Test {
 protected:
  void SetUp() override { pthread_sigmask(SIG_BLOCK, nullptr, &mask_); }
  void TearDown() override { pthread_sigmask(SIG_SETMASK, &mask_, nullptr); }

  static RunEnd follow(SessionLink& link) { return *Caller::for_program({SIGUSR2})->follow(link); }

  sigset_t mask_{};
};

TEST_F(CallerSignals, OneCancelsTheRestKillAndTheRecordIsAwaited) {
  SignallingLink link(false);
  const RunEnd end = follow(link);
  EXPECT_EQ(link.sent, (std::vector{Control::cancel, Control::kill, Control::kill, Control::kill}));
  EXPECT_EQ(end.record, "{}");
  EXPECT_EQ(end.messages, Words{"last words"});
}

TEST_F(CallerSignals, TheThirdGivesUpOnAServer) {
  SignallingLink link(true);
  const RunEnd end = follow(link);
  EXPECT_EQ(link.sent, (std::vector{Control::cancel, Control::kill, Control::kill}));
  EXPECT_EQ(end.record, "");
  EXPECT_EQ(end.ending.signal, SIGUSR2);
}

}  // namespace
}  // namespace ringfence
