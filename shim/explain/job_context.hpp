#pragma once

#include <sys/stat.h>
#include <optional>
#include <string>
#include "shim/explain/path_calls.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

/// Where a path leads for the job.
struct Sighting {
  std::string path;            ///< Without symlinks, as far as it exists.
  std::optional<mode_t> mode;  ///< Empty if it is missing.
};

/// One job in its jail, while init sees what the job sees.
struct JobContext {
  /// Where the job starts.
  const std::string& start() const { return view.start.empty() ? entrance.home : view.start; }
  /// Whether it starts in its private home only because its directory is not granted.
  bool is_displaced() const;
  /// Whether a path lies in the job's own scratch space, and so vanishes with it.
  bool is_scratch(std::string_view path) const;

  /// Empty for a path that means something else to each process, as in /proc.
  std::optional<Sighting> find(const std::string& path, bool follows = true, int depth = 0) const;
  bool allows(AccessKind kind, const Sighting& seen) const;
  bool allows(AccessKind kind, const std::string& path) const;

  const Host& host;
  const Launch& launch;
  const View& view;
  const Entrance& entrance;
  int proc;  ///< A /proc that has init and the job's processes.
};

bool is_on_read_only_mount(const std::string& path);

/// For a path of the host's. Empty unless the caller could do this outside the sandbox; else the
/// place that takes the permission.
std::optional<Place> host_allows(const Host& host, AccessKind kind, const std::string& path,
                                 bool follows);

}  // namespace ringfence
