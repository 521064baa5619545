#include "core/policy/layer_lookup.hpp"

#include <gtest/gtest.h>

#include "tests/core/support/fake_files.hpp"

namespace ringfence {
namespace {

class LayerLookups : public testing::Test {
 protected:
  LayerLookups() {
    stack_.destination = "/src";
    for (const char* layer : {"/top", "/middle", "/bottom"}) {
      files_.add_directory(layer);
      stack_.layers.push_back(*files_.find_direct(layer));
    }
  }

  /// The host paths that the job sees at `path`, top first.
  std::string shown(const std::string& path) {
    const auto found = LayerLookup(files_).find(stack_, path);
    if (!found) return found.error().message;
    std::vector<std::string> paths;
    for (const FoundFile& file : *found) paths.push_back(file.path);
    return join(paths, " ");
  }

  FakeFiles files_;
  LayerStack stack_;
};

TEST_F(LayerLookups, DirectoriesAreMergedAndTheTopFileWins) {
  for (const char* file : {"/top/d/a", "/bottom/d/a", "/bottom/d/b"}) files_.add_file(file);
  EXPECT_EQ(shown("/src/d"), "/top/d /bottom/d");
  EXPECT_EQ(shown("/src/d/a"), "/top/d/a");
  EXPECT_EQ(shown("/src/d/b"), "/bottom/d/b");
  EXPECT_EQ(shown("/src/d/c"), "");
  EXPECT_EQ(*LayerLookup(files_).names_in(stack_, "/src/d"), (PathSet{"a", "b"}));
}

TEST_F(LayerLookups, AFileOrASymlinkEndsTheMerge) {
  for (const char* file : {"/top/d/a", "/middle/d", "/bottom/d/b", "/bottom/link/c"})
    files_.add_file(file);
  files_.add_link("/top/link", "d");
  EXPECT_EQ(shown("/src/d"), "/top/d");
  EXPECT_EQ(shown("/src/d/b"), "");
  EXPECT_EQ(shown("/src/link"), "/top/link");
  EXPECT_EQ(shown("/src/link/a") + shown("/src/link/c"), "");
}

TEST_F(LayerLookups, WhiteoutsAndOpaqueDirectoriesHideOnlyWhatIsBelow) {
  files_.add_device("/middle/gone");
  for (const char* file : {"/bottom/gone", "/top/d/a", "/middle/d/b", "/bottom/d/c"})
    files_.add_file(file);
  files_.hiding = {"/middle/gone", "/middle/d"};
  EXPECT_EQ(shown("/src/gone"), "");
  EXPECT_EQ(shown("/src/d"), "/top/d /middle/d");
  files_.add_file("/top/gone");
  EXPECT_EQ(shown("/src/gone"), "/top/gone");
}

TEST_F(LayerLookups, AFailedLookupIsNotTakenForAMissingFile) {
  files_.add_file("/bottom/a");
  files_.failures["/top/a"] = EIO;
  EXPECT_EQ(shown("/src/a"), errno_text(EIO));
}

}  // namespace
}  // namespace ringfence
