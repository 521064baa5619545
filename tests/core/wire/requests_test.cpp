#include <gtest/gtest.h>

#include <set>

#include "core/wire/requests.hpp"
#include "tests/core/job/every_key.hpp"

namespace ringfence {
namespace {

TEST(Requests, EveryKeyArrives) {
  const Job job = job_with_every_key();
  const Launch sent = LaunchPlanner("/here", {"PASSED=on", "SECRET=s"}).plan(job);
  const Launch arrived = std::get<Launch>(*decode_request(encode_request(sent)));
  std::set<std::string_view> left_behind;
  for_each_key([&]<class Key>(const Key& key) {
    const auto& value = arrived.job.*key.member;
    if (value == Job().*key.member) {
      left_behind.insert(key.option.key);
      return;
    }
    if constexpr (kHasSyntax<Key, syntax::Path>) {
      EXPECT_EQ(value, "/here/" + job.*key.member);
    } else if constexpr (kHasSyntax<Key, syntax::Paths>) {
      std::vector<std::string> paths{"/here/" + (job.*key.member)[0], "/here/b"};
      if (key.member == &Job::hide) paths.emplace_back("/here/expect_file");
      EXPECT_EQ(value, paths);
    } else if constexpr (kHasSyntax<Key, syntax::Layers>) {
      EXPECT_EQ(value, (std::vector{Layer{"/here/from", "/to"}, job.layer[1]}));
    } else if constexpr (kHasSyntax<Key, syntax::Mounts>) {
      EXPECT_EQ(value,
                (std::vector{Mount{"/here/from", "/to", MountAccess::overlay}, job.mount[1]}));
    } else {
      EXPECT_EQ(value, job.*key.member) << key.option.key;
    }
  });
  // Init has no use for an id, a `key` or a rank, and gets the others in another form.
  EXPECT_EQ(left_behind,
            (std::set<std::string_view>{"", "id", "env", "files", "shell", "stdin", "interactive",
                                        "priority", "cpus", "needs", "label", "expect"}));
  EXPECT_EQ(arrived.environment, (std::vector<std::string>{"SECRET=s", "PASSED=on", "SET=value"}));
  EXPECT_EQ(arrived.descriptors, std::vector{62});
  EXPECT_EQ(arrived.routes, (std::array{Route::file, Route::file, Route::file}));
}

TEST(Requests, ASandboxesSpecArrives) {
  const SandboxSpec spec = SandboxSpec::of(job_with_every_key());
  EXPECT_EQ(spec, (SandboxSpec{false,
                               {Controller::memory, Controller::pids, Controller::cpu_time},
                               true,
                               spec.user,
                               true,
                               {80, 443},
                               spec.template_name,
                               true}));
  EXPECT_FALSE(spec.template_name.empty());
  EXPECT_EQ(std::get<MakeSandbox>(*decode_request(encode_request(MakeSandbox{7, spec}))).spec,
            spec);
}

TEST(Requests, ArriveExactlyOrNotAtAll) {
  Launch launch;
  launch.job.argv = {"a", "", "\xFF"};
  launch.job.memory = 7;
  const std::string bytes = encode_request(launch);
  EXPECT_EQ(std::get<Launch>(*decode_request(bytes)).job.argv, launch.job.argv);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decode_request(bytes.substr(0, size)));
}

}  // namespace
}  // namespace ringfence
