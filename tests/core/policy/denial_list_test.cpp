#include "core/policy/denial_list.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

std::vector<Denial> folded(const std::vector<std::string>& paths) {
  DenialList denials;
  for (const std::string& path : paths) denials.add({"read", path, {"", "--read", path}});
  return denials.fold("/home/me");
}

TEST(DenialList, ADirectoryIsOfferedFromItsFourthBranchOn) {
  EXPECT_EQ(folded({"/d/a", "/d/b/x", "/d/c", "/d/c"}).back(),
            (Denial{"read", "/d/c", "--read /d/c"}));
  for (const Denial& denial : folded({"/d/a", "/d/b/x", "/d/c", "/d/e"}))
    EXPECT_EQ(denial.cure, "--read /d");
}

TEST(DenialList, NeitherTheHomeNorWhatHoldsItIsOffered) {
  for (const std::string directory :
       {"", "/home", "/home/me", "/home/me/.ssh", "/home/you", "/etc"}) {
    const auto denials =
        folded({directory + "/a", directory + "/b", directory + "/c", directory + "/d"});
    ASSERT_EQ(denials.size(), 4U);
    for (const Denial& denial : denials) EXPECT_EQ(denial.cure, "--read " + denial.target);
  }
}

TEST(DenialList, TheListIsBoundedAndKeepsWhatIsNoPath) {
  DenialList denials;
  for (int count = 0; count < 50'000; ++count) {
    const std::string path = "/" + std::to_string(count) + std::string(1000, 'x');
    denials.add({"read", path, {"", "--read", path}});
  }
  denials.add({"connect", "192.0.2.1:80", {"--net host"}});
  const auto folded = denials.fold("/home/me");
  EXPECT_LT(folded.size(), 20U);
  EXPECT_EQ(folded.front().access, "connect");
}

}  // namespace
}  // namespace ringfence
