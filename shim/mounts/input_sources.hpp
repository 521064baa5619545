#pragma once

#include "shim/mounts/root_tree.hpp"

namespace ringfence {

/// A read-only copy of a host directory, which follows no symlink and lies out of every job's
/// reach. Input files are bound from it. It widens to hold those of job after job.
class InputSources {
 public:
  /// Its name for this directory of the host's. Empty if this host can have no such copy.
  Fallible<Fd> open(const HostTree& host, const RootTree& sandbox, const std::string& directory);
  /// It keeps its file system in use, and so must not outlast the jobs that need them.
  Fallible<> drop_unless_in(const View& view);

 private:
  Fallible<> drop();
  Fd find(const std::string& directory, int on_host) const;

  std::string path_;  // Of the copy, or of the last one.
  Fd copy_;
};

}  // namespace ringfence
