#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>
#include "core/policy/findings.hpp"
#include "core/policy/toolchains.hpp"
#include "shim/explain/scene.hpp"

namespace ringfence {

/// Tells whether the sandbox withholds what a job wishes for, and which option would allow it.
class Examiner {
 public:
  explicit Examiner(const Scene& scene) : scene_(scene) {}

  /// Empty if the job gets its wish, or would not get it outside either.
  std::optional<Finding> examine(const Wish& wish);
  /// For a name that programs look for in their directory and then in each folder above it.
  std::optional<Finding> examine_upwards(std::string_view folder, std::string_view name);
  /// For a link or a rename between two paths that the job may each use.
  std::optional<Finding> examine_crossing(const Wish& from, const Wish& to) const;
  /// For a job that tried to make a folder that the host has, as `mkdir -p` does on its way. The
  /// arguments of that process may tell where it was going.
  std::optional<Finding> examine_new_folder(const std::string& folder,
                                            std::span<const std::string> arguments);
  /// Whether `tools` is off, and would grant this path of the host's.
  bool tools_would_grant(const std::string& path);
  /// The folder to grant for a program: all of its installation, if it seems to have one.
  std::string installation_of(const std::string& program) const;

 private:
  /// What a path would have meant outside.
  struct HostName {
    enum class Via : std::uint8_t { itself, directory, home };
    std::string path;
    Via via = Via::itself;
  };

  std::vector<HostName> host_names(const Wish& wish, const Sighting& seen) const;
  std::optional<Finding> examine_in_proc(const Wish& wish) const;
  std::optional<Finding> examine_link_by_rules(const Sighting& source, const ViewEntry* from,
                                               const ViewEntry* to) const;
  std::optional<Finding> examine_move_into_layer(const Sighting& source, const ViewEntry* from,
                                                 const std::string& target,
                                                 bool is_same_mount) const;
  std::optional<Finding> examine_beside_mounts(const Wish& wish, const Sighting& seen) const;
  bool lists_less_than_host(const Wish& wish, const Sighting& seen) const;
  bool is_of_no_account(const std::string& path, Want want) const;
  bool is_too_much(std::string_view folder) const;
  Cure cure_for(Want want, const HostName& name, const Sighting& seen, const Place& needed);
  Cure cure_for_reading(Want want, const std::string& path);
  Cure cure_for_writing(Want want, const std::string& path, const Place& needed) const;

  const Scene& scene_;
  std::optional<Toolchains> toolchains_;
  PathSet folders_looked_at_;
};

}  // namespace ringfence
