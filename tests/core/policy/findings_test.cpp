#include "core/policy/findings.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

std::vector<Denial> folded(const std::vector<std::string>& paths) {
  Findings findings;
  for (const std::string& path : paths) findings.add({"read", path, {"", "--read", path}});
  return findings.fold("/home/me");
}

TEST(Findings, AFolderIsOfferedFromItsFourthBranchOn) {
  EXPECT_EQ(folded({"/d/a", "/d/b/x", "/d/c", "/d/c"}).back(),
            (Denial{"read", "/d/c", "--read /d/c"}));
  for (const Denial& denial : folded({"/d/a", "/d/b/x", "/d/c", "/d/e"}))
    EXPECT_EQ(denial.cure, "--read /d");
}

TEST(Findings, NeitherTheHomeNorWhatHoldsItIsOffered) {
  for (const std::string folder : {"", "/home", "/home/me", "/home/me/.ssh", "/home/you", "/etc"}) {
    const auto denials = folded({folder + "/a", folder + "/b", folder + "/c", folder + "/d"});
    ASSERT_EQ(denials.size(), 4U);
    for (const Denial& denial : denials) EXPECT_EQ(denial.cure, "--read " + denial.target);
  }
}

TEST(Findings, TheListIsBoundedAndKeepsWhatIsNoPath) {
  Findings findings;
  for (int count = 0; count < 50'000; ++count) {
    const std::string path = "/" + std::to_string(count) + std::string(1000, 'x');
    findings.add({"read", path, {"", "--read", path}});
  }
  findings.add({"connect", "192.0.2.1:80", {"--net host"}});
  const auto denials = findings.fold("/home/me");
  EXPECT_LT(denials.size(), 20U);
  EXPECT_EQ(denials.front().access, "connect");
}

}  // namespace
}  // namespace ringfence
