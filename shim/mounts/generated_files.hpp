#pragma once

#include <map>
#include <string>

#include "shim/mounts/root_tree.hpp"

namespace ringfence {

/// A hidden tmpfs for files that replace the host's, such as /etc/passwd. They are rewritten
/// between jobs and stay mounted. Each `name` is an absolute path within the tmpfs.
class GeneratedFiles {
 public:
  explicit GeneratedFiles(const RootTree& sandbox) : sandbox_(sandbox) {}

  /// `put`, `put_copy`, `add` and `attach` also create the parent directories.
  Fallible<> put(const std::string& name, const std::string& text);
  /// Copies `file` inside the kernel. Later calls with the same name do nothing.
  Fallible<> put_copy(const std::string& name, int file);
  Fallible<> add(const std::string& name, const Node& node = {});
  Fallible<> attach(const Fd& mount, const std::string& name);
  int directory() const { return mount_.get(); }

  /// A view entry that shows `name` at `destination`.
  static ViewEntry entry_for(const std::string& name, FileType type,
                             const std::string& destination);

 private:
  const RootTree& sandbox_;
  Fd mount_;
  PathSet nodes_;
  std::map<std::string, std::string> texts_;
};

}  // namespace ringfence
