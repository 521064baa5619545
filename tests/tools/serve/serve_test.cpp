#include <gtest/gtest.h>

#include "core/support/json_reader.hpp"
#include "tests/tools/fake/fake_supervisor.hpp"

namespace ringfence {
namespace {

class Serve : public testing::Test {
 protected:
  /// Each event, as its id and then its error or its kind.
  Words answers_to(const Words& requests, Words options = {}) {
    options.insert(options.begin(), "serve");
    const auto done = host_.run(options, join(requests, "\n"));
    EXPECT_EQ(done.status, 0) << done.err;
    Words events;
    JsonReader reader;
    for (const std::string_view line : split(done.out, '\n')) {
      const JsonValue event = *reader.parse_object(line);
      events.push_back(std::string(event["id"].string().value_or("-")) + ' ');
      events.back() += event["error"].string().value_or(*event["event"].string());
    }
    return events;
  }

  static std::string submit(const std::string& id, const std::string& line,
                            const std::string& more = {}) {
    return R"({"op":"submit","job":{"id":")" + id + R"(","shell":")" + line + "\"}" + more + '}';
  }

  FakeHost host_;
};

TEST_F(Serve, ABadRequestGetsAnErrorAndTheRestGoOn) {
  EXPECT_EQ(answers_to({"not json", R"({"op":"submit","job":{"id":"x","timout":1}})",
                        R"({"op":"cancel","id":"y"})", R"({"op":"dance"})",
                        submit("z", "a", R"(,"steam":true)"), R"({"op":"control","action":"kill"})",
                        submit("ok", "a")}),
            (Words{"- bad_request", "x bad_request", "y unknown_id", "- bad_request",
                   "z bad_request", "- bad_request", "ok started", "ok result"}));
}

TEST_F(Serve, ASubmitChoosesItsEvents) {
  EXPECT_EQ(answers_to({submit("a", "a", R"(,"stream":true)")}),
            (Words{"a started", "a output", "a result"}));
  EXPECT_EQ(answers_to({submit("a", "a", R"(,"started":false)")}), Words{"a result"});
}

TEST_F(Serve, AFullQueueIsBusyAndHoldsUpNoCancel) {
  host_.room = 1;
  EXPECT_EQ(answers_to({submit("a", "sleep", R"(,"started":false)"), submit("b", "b"),
                        R"({"op":"cancel","id":"a"})"}),
            (Words{"b busy", "a result"}));
}

TEST_F(Serve, HelloMustComeBeforeTheFirstJob) {
  const std::string hello = R"({"op":"hello","directory":"/"})";
  EXPECT_EQ(answers_to({hello, submit("a", "sleep", R"(,"started":false)"), hello,
                        R"({"op":"cancel","id":"a"})"}),
            (Words{"- bad_request", "a result"}));
}

TEST_F(Serve, ItsOptionsAreTheDefaultsAndTheDirectoryIsNotGranted) {
  answers_to({submit("a", "a")}, {"--timeout", "3"});
  EXPECT_EQ(host_.submitted.at(0).timeout, std::chrono::seconds(3));
  EXPECT_FALSE(host_.submitted.at(0).read_cwd);
}

TEST_F(Serve, EqualJobsGetDifferentKeysInAJournalThatIsResumed) {
  std::set<std::string> keys;
  for (int run = 0; run < 2; ++run) {
    answers_to(Words(2, R"({"op":"submit","job":{"shell":"a"}})"), {"--results", "r", "--resume"});
    for (const Job& job : host_.submitted) keys.insert(job.key);
  }
  EXPECT_EQ(keys.size(), 4U);
}

}  // namespace
}  // namespace ringfence
