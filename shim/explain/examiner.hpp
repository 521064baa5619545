#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>
#include "core/policy/denial_list.hpp"
#include "core/policy/toolchains.hpp"
#include "shim/explain/job_context.hpp"

namespace ringfence {

/// Tells whether the sandbox withholds what a job asks for, and which option would allow it.
class Examiner {
 public:
  explicit Examiner(const JobContext& context) : context_(context) {}

  /// Empty if the sandbox allows the access, or if it would fail outside the sandbox too.
  std::optional<DeniedAccess> examine(const PathAccess& access);
  /// Examines a name such as .git, which programs look for in `directory` and then in its parents.
  std::optional<DeniedAccess> examine_upwards(std::string_view directory, std::string_view name);
  /// Examines a link or rename between two paths, each of which the job may use on its own.
  std::optional<DeniedAccess> examine_crossing(const PathAccess& from, const PathAccess& to) const;
  /// Examines a mkdir of a directory that the host already has, as `mkdir -p` does for each parent.
  /// The process's `arguments` may show the full path that it wanted.
  std::optional<DeniedAccess> examine_new_directory(const std::string& directory,
                                                    std::span<const std::string> arguments);
  /// Whether `tools` is off, and would grant this path of the host's.
  bool tools_would_grant(const std::string& path);
  /// The path to grant for a program: /opt/x for /opt/x/bin/tool, or else the program itself.
  std::string installation_of(const std::string& program) const;

 private:
  /// The host path that a job's path would have meant outside the sandbox.
  struct HostPath {
    enum class Via : std::uint8_t { itself, directory, home };
    std::string path;
    Via via = Via::itself;
  };

  std::vector<HostPath> host_paths(const PathAccess& access, const ResolvedPath& seen) const;
  std::optional<DeniedAccess> examine_in_proc(const PathAccess& access) const;
  std::optional<DeniedAccess> examine_link_by_rules(const ResolvedPath& source,
                                                    const ViewEntry* from,
                                                    const ViewEntry* to) const;
  std::optional<DeniedAccess> examine_move_into_layer(const ResolvedPath& source,
                                                      const ViewEntry* from,
                                                      const std::string& target,
                                                      bool is_same_mount) const;
  std::optional<DeniedAccess> examine_beside_mounts(const PathAccess& access,
                                                    const ResolvedPath& seen) const;
  bool lists_less_than_host(const PathAccess& access, const ResolvedPath& seen) const;
  bool is_ignorable(const std::string& path, AccessKind kind) const;
  bool is_too_broad_for_hint(std::string_view directory) const;
  Cure cure_for(AccessKind kind, const HostPath& name, const ResolvedPath& seen,
                const FoundFile& needed);
  Cure cure_for_reading(AccessKind kind, const std::string& path);
  Cure cure_for_writing(AccessKind kind, const std::string& path, const FoundFile& needed) const;

  const JobContext& context_;
  std::optional<Toolchains> toolchains_;
  PathSet directories_looked_at_;
};

}  // namespace ringfence
