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

  /// Empty if the job gets its access, or would not get it outside either.
  std::optional<DeniedAccess> examine(const PathAccess& access);
  /// For a name that programs look for in their directory and then in each directory above it.
  std::optional<DeniedAccess> examine_upwards(std::string_view directory, std::string_view name);
  /// For a link or a rename between two paths that the job may each use.
  std::optional<DeniedAccess> examine_crossing(const PathAccess& from, const PathAccess& to) const;
  /// For a job that tried to make a directory that the host has, as `mkdir -p` does on its way. The
  /// arguments of that process may tell where it was going.
  std::optional<DeniedAccess> examine_new_directory(const std::string& directory,
                                                    std::span<const std::string> arguments);
  /// Whether `tools` is off, and would grant this path of the host's.
  bool tools_would_grant(const std::string& path);
  /// The directory to grant for a program: all of its installation, if it seems to have one.
  std::string installation_of(const std::string& program) const;

 private:
  /// What a path would have meant outside.
  struct HostName {
    enum class Via : std::uint8_t { itself, directory, home };
    std::string path;
    Via via = Via::itself;
  };

  std::vector<HostName> host_names(const PathAccess& access, const Sighting& seen) const;
  std::optional<DeniedAccess> examine_in_proc(const PathAccess& access) const;
  std::optional<DeniedAccess> examine_link_by_rules(const Sighting& source, const ViewEntry* from,
                                                    const ViewEntry* to) const;
  std::optional<DeniedAccess> examine_move_into_layer(const Sighting& source, const ViewEntry* from,
                                                      const std::string& target,
                                                      bool is_same_mount) const;
  std::optional<DeniedAccess> examine_beside_mounts(const PathAccess& access,
                                                    const Sighting& seen) const;
  bool lists_less_than_host(const PathAccess& access, const Sighting& seen) const;
  bool is_of_no_account(const std::string& path, AccessKind kind) const;
  bool is_too_much(std::string_view directory) const;
  Cure cure_for(AccessKind kind, const HostName& name, const Sighting& seen, const Place& needed);
  Cure cure_for_reading(AccessKind kind, const std::string& path);
  Cure cure_for_writing(AccessKind kind, const std::string& path, const Place& needed) const;

  const JobContext& context_;
  std::optional<Toolchains> toolchains_;
  PathSet directories_looked_at_;
};

}  // namespace ringfence
