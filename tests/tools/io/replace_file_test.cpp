#include "tools/io/replace_file.hpp"

#include <gtest/gtest.h>

#include "core/os/file_identity.hpp"
#include "tests/helpers/test_directory.hpp"

namespace ringfence {
namespace {

TEST(Replacement, ChangesNothingUntilItIsCommittedAndKeepsALink) {
  for (const std::string name : {"file", "link"}) {
    const TestDirectory directory;
    directory.write("file", "older");
    std::filesystem::create_symlink("file", directory / "link");
    for (const bool commits : {false, true}) {
      {
        Replacement replacement = std::move(*Replacement::begin(directory / name));
        ASSERT_TRUE(write_all(replacement.fd(), "new"));
        EXPECT_EQ(*read_file(AT_FDCWD, replacement.draft_path()), "new");
        EXPECT_EQ(directory.read("file"), "older");
        EXPECT_TRUE(!commits || replacement.commit());
      }
      EXPECT_EQ(directory.read("file"), commits ? "new" : "older");
      EXPECT_TRUE(std::filesystem::is_symlink(directory / "link"));
      EXPECT_EQ(directory.size(), 2U);
    }
  }
}

TEST(SameFile, GoesByDeviceAndInode) {
  const TestDirectory directory;
  const std::string file = directory.write("file", "text");
  std::filesystem::create_hard_link(file, directory / "hard");
  EXPECT_TRUE(is_same_file(file, directory / "hard"));
  EXPECT_TRUE(is_same_file(open_at(AT_FDCWD, file, O_RDONLY)->get(), file));
  EXPECT_FALSE(is_same_file(file, directory.write("copy", "text")));
  EXPECT_FALSE(is_same_file(directory / "absent", directory / "absent"));
}

}  // namespace
}  // namespace ringfence
