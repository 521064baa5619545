#include "tools/io/replace_file.hpp"

#include <gtest/gtest.h>

#include "core/os/file_identity.hpp"
#include "tests/helpers/test_folder.hpp"

namespace ringfence {
namespace {

TEST(Replacement, ChangesNothingUntilItIsCommittedAndKeepsALink) {
  for (const std::string name : {"file", "link"}) {
    const TestFolder folder;
    folder.write("file", "older");
    std::filesystem::create_symlink("file", folder / "link");
    for (const bool commits : {false, true}) {
      {
        Replacement replacement = std::move(*Replacement::begin(folder / name));
        ASSERT_TRUE(write_all(replacement.fd(), "new"));
        EXPECT_EQ(*read_file(AT_FDCWD, replacement.draft_path()), "new");
        EXPECT_EQ(folder.read("file"), "older");
        EXPECT_TRUE(!commits || replacement.commit());
      }
      EXPECT_EQ(folder.read("file"), commits ? "new" : "older");
      EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
      EXPECT_EQ(folder.size(), 2U);
    }
  }
}

TEST(SameFile, GoesByDeviceAndInode) {
  const TestFolder folder;
  const std::string file = folder.write("file", "text");
  std::filesystem::create_hard_link(file, folder / "hard");
  EXPECT_TRUE(is_same_file(file, folder / "hard"));
  EXPECT_TRUE(is_same_file(open_at(AT_FDCWD, file, O_RDONLY)->get(), file));
  EXPECT_FALSE(is_same_file(file, folder.write("copy", "text")));
  EXPECT_FALSE(is_same_file(folder / "absent", folder / "absent"));
}

}  // namespace
}  // namespace ringfence
