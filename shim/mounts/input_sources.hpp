#pragma once

#include "shim/mounts/root_tree.hpp"

namespace ringfence {

/// A read-only, nosymfollow clone of a host directory, which no job can reach. Input files are bind
/// mounted from it. For inputs from elsewhere, a clone of a common ancestor replaces it.
class InputSources {
 public:
  /// Opens the host's `directory` within the clone. Empty if the host cannot make such a clone.
  Fallible<Fd> open(const HostTree& host, const RootTree& sandbox, const std::string& directory);
  /// Drops the clone unless `view` has a source in it, since the clone keeps its file system busy.
  Fallible<> drop_unless_in(const View& view);

 private:
  Fallible<> drop();
  Fd find(const std::string& directory, int on_host) const;

  std::string path_;  // The host path of the current clone, or of the last one.
  Fd copy_;
};

}  // namespace ringfence
