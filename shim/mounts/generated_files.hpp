#pragma once

#include <map>
#include <string>

#include "shim/mounts/root_tree.hpp"

namespace ringfence {

/// A tmpfs beneath a sandbox's root, for the files that it shows in place of the host's. They are
/// rewritten between jobs, and the mounts of them stay. Names are absolute within it.
class GeneratedFiles {
 public:
  explicit GeneratedFiles(const RootTree& sandbox) : sandbox_(sandbox) {}

  /// Each makes the directories above too.
  Fallible<> put(const std::string& name, const std::string& text);
  /// Only the first call for a name copies, and not through this process's memory.
  Fallible<> put_copy(const std::string& name, int file);
  Fallible<> add(const std::string& name, const Node& node = {});
  Fallible<> attach(const Fd& mount, const std::string& name);
  int directory() const { return mount_.get(); }

  /// One that shows `name` at `destination`.
  static ViewEntry entry_for(const std::string& name, FileType type,
                             const std::string& destination);

 private:
  const RootTree& sandbox_;
  Fd mount_;
  PathSet nodes_;
  std::map<std::string, std::string> texts_;
};

}  // namespace ringfence
