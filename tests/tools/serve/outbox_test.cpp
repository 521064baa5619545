#include "tools/serve/outbox.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

#include "core/os/os.hpp"
#include "tools/serve/inbox.hpp"

namespace ringfence {
namespace {

class LinesOnASocket : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    near_.reset(ends[0]);
    far_.reset(ends[1]);
  }

  /// Each line that arrives, with a star for each of its descriptors.
  std::vector<std::string> pass_all() {
    std::vector<std::string> lines;
    while (outbox_.send(near_.get()) > 0U ||
           wait_for(far_.get(), POLLIN, std::chrono::seconds(0))) {
      EXPECT_TRUE(inbox_.receive(far_.get()));
      for (const ReceivedLine& line : std::exchange(inbox_.lines, {}))
        lines.push_back(*line.text + std::string(line.descriptors.size(), '*'));
    }
    return lines;
  }

  Fd near_;
  Fd far_;
  Outbox outbox_;
  Inbox inbox_;
};

TEST_F(LinesOnASocket, DescriptorsArriveWithTheirOwnLine) {
  ForeignFiles files;
  files.add(std::move(*open_at(AT_FDCWD, "/dev/null", O_RDONLY)));
  const std::string long_text(500'000, 'b');
  outbox_.add("a\n\n \n");
  outbox_.add(std::make_shared<std::string>(long_text), "\n", std::move(files));
  outbox_.add("c\n");
  EXPECT_TRUE(pass_all() == (std::vector<std::string>{"a", long_text + '*', "c"}));
}

TEST_F(LinesOnASocket, OursNeverLandWithinOneThatIsRelayed) {
  outbox_.relay("first\nsec");
  outbox_.add("ours\n");
  EXPECT_EQ(pass_all(), std::vector<std::string>{"first"});
  EXPECT_TRUE(outbox_.has_sent_part_of_line());
  outbox_.relay("ond\nthi");
  outbox_.relay("rd\n");
  EXPECT_EQ(pass_all(), (std::vector<std::string>{"second", "ours", "third"}));
  EXPECT_EQ(outbox_.size(), 0U);
}

}  // namespace
}  // namespace ringfence
