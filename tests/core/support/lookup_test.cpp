#include "core/support/lookup.hpp"

#include <gtest/gtest.h>

#include "tests/core/support/fake_files.hpp"

namespace ringfence {
namespace {

TEST(Lookup, FollowsLinksAsTheKernelWouldAndListsThem) {
  FakeFiles files;
  files.add_file("/a/b/file");
  files.add_file("/a/beside");
  files.add_link("/x/relative", "../a/b");
  files.add_link("/absolute", "/x/relative");
  const FoundFile place = *find_file({files}, "/absolute/./file");
  EXPECT_EQ(place.path, "/a/b/file");
  EXPECT_EQ(place.links, (Links{{"/absolute", "/x/relative"}, {"/x/relative", "../a/b"}}));
  EXPECT_EQ(find_file({files}, "/absolute/../beside")->path, "/a/beside");
  EXPECT_EQ(find_file({files}, "/absolute/../../..")->path, "/");
}

TEST(Lookup, RefusesLinksThatLoopOrThatAJobCouldHaveMade) {
  FakeFiles files;
  files.add_file("/target");
  files.add_link("/loop", "loop");
  files.add_link("/out/deep/link", "/target");
  files.add_link("/proc/self", "/target");
  EXPECT_EQ(find_file({files}, "/loop").error().code, ELOOP);
  EXPECT_EQ(find_file({files}, "/proc/self").error().code, EXDEV);
  EXPECT_TRUE(find_file({files}, "/out/deep/link"));
  const std::vector<std::string> untrusted{"/out"};
  EXPECT_EQ(find_file({files, untrusted}, "/out/deep/link").error().code, ELOOP);
  FakeHistory history;
  ASSERT_TRUE(history.add("/out"));
  EXPECT_EQ(find_file({files, {}, &history}, "/out/deep/link").error().code, ELOOP);
}

TEST(Lookup, MakesDirectoriesOnlyIfAsked) {
  const FakeFiles files;
  EXPECT_EQ(find_file({files}, "/a/b").error().code, ENOENT);
  EXPECT_FALSE(files.has("/a"));
  EXPECT_TRUE(find_file({.files = files, .create_directories = true}, "/a/b")->is_directory());
}

}  // namespace
}  // namespace ringfence
