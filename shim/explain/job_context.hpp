#pragma once

#include <sys/stat.h>
#include <optional>
#include <string>
#include "shim/explain/path_calls.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

/// A path, resolved as the job would resolve it.
struct ResolvedPath {
  std::string path;            ///< With symlinks resolved, as far as the path exists.
  std::optional<mode_t> mode;  ///< Empty if the file does not exist.
};

/// Answers what one job can reach. Valid only while init sees the same file system as the job.
struct JobContext {
  /// Where the job starts.
  const std::string& start() const { return view.start.empty() ? prepared.home : view.start; }
  /// Whether the job starts in its private home only because its `cwd` is not granted.
  bool is_displaced() const;
  /// Whether a path lies in the job's own scratch space, and so vanishes with it.
  bool is_scratch(std::string_view path) const;

  /// Resolves a path. Empty if the path means something different to each process, as in /proc.
  std::optional<ResolvedPath> find(const std::string& path, bool follows = true,
                                   int depth = 0) const;
  bool allows(AccessKind kind, const ResolvedPath& seen) const;
  bool allows(AccessKind kind, const std::string& path) const;

  const Host& host;
  const Launch& launch;
  const View& view;
  const PreparedJail& prepared;
  int proc;  ///< A /proc that shows both init and the job's processes.
};

bool is_on_read_only_mount(const std::string& path);

/// Checks whether the caller could access this host path outside the sandbox. If so, returns the
/// file whose permissions decide that: the path itself, or its directory.
std::optional<FoundFile> host_allows(const Host& host, AccessKind kind, const std::string& path,
                                     bool follows);

}  // namespace ringfence
