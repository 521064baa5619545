#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/support/path.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// Looks up paths in a stack of layers as overlayfs will. It only reads the directories on a path,
/// so its cost does not depend on how many files the layers hold.
class LayerLookup {
 public:
  explicit LayerLookup(const FileSystem& files) : files_(files) {}

  /// The host files that the job sees at `path`, top first: one file, or the directories that are
  /// merged there. Empty if there are none. No symlink is followed.
  Fallible<std::vector<FoundFile>> find(const LayerStack& stack, const std::string& path);
  /// The names that any layer has in the directory `path`. Some may be whiteouts.
  Fallible<PathSet> names_in(const LayerStack& stack, const std::string& path);

 private:
  const FileSystem& files_;
  /// Keyed by a stack's destination, and a path in the view.
  std::map<std::pair<std::string, std::string>, std::vector<FoundFile>> found_;
};

/// Looks up a host path without following a symlink at its end.
Fallible<FoundFile> find_itself(const FileSystem& host, const std::string& path);

}  // namespace ringfence
