#include "tools/run/session.hpp"

#include <gtest/gtest.h>

#include "core/support/try.hpp"
#include "tests/tools/fake/fake_supervisor.hpp"

namespace ringfence {
namespace {

class Session : public testing::Test {
 protected:
  Status begin(const Words& words) {
    const Arguments arguments = RF_TRY(parse_arguments(options_.usage("run"), words));
    const auto callers = [](int fd) { return fd < 3 ? fd : -1; };
    return session_.begin(options_, {}, RF_TRY(options_.job_for(arguments.operands, {}, callers)));
  }

  bool has_sent(std::string_view text) const { return events_.find(text) != std::string::npos; }

  FakeHost host_;
  Supervisor supervisor_ = std::move(*Supervisor::create());
  Client client_ = supervisor_.add_client();
  RunOptions options_;
  std::string events_;
  RunSession session_{client_,
                      [this](const ClientOptions& /*caller*/, const Job& job) -> Status {
                        RF_CHECK(client_.submit(job));
                        return Ok{};
                      },
                      events_};
};

TEST_F(Session, TheJobGetsTheCallersStreamsButForThoseThatItNames) {
  ASSERT_TRUE(begin({"--stdout-file", "log", "false"}));
  EXPECT_EQ(host_.submitted.at(0).descriptor_map, (std::map<int, int>{{0, 0}, {2, 2}}));
  supervisor_.poll();
  session_.pass_on(*client_.next());
  EXPECT_TRUE(has_sent(R"("event":"exit","id":null,"status":1)")) << events_;
}

TEST_F(Session, AJobWithAResultFileWaitsUntilThatIsOpen) {
  ASSERT_TRUE(begin({"--result", "r", "a"}));
  EXPECT_TRUE(has_sent("prepare") && host_.submitted.empty());
  ASSERT_TRUE(session_.obey(Control::ready) && session_.obey(Control::ready));
  EXPECT_EQ(host_.commands(), "a");
}

TEST_F(Session, ACancelBeforeThatIsAFailureAndStartsNothing) {
  ASSERT_TRUE(begin({"--result", "r", "a"}));
  ASSERT_TRUE(session_.obey(Control::cancel) && session_.obey(Control::ready));
  EXPECT_TRUE(has_sent(R"("status":125)") && host_.submitted.empty());
}

TEST_F(Session, AWrappersNetworkGivesWayToRules) {
  ASSERT_TRUE(begin({"--default-net", "host", "--allow", "a.test", "a"}));
  EXPECT_EQ(host_.submitted.at(0).net, std::nullopt);
}

}  // namespace
}  // namespace ringfence
