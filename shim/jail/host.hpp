#pragma once

#include <memory>
#include <optional>

#include "core/wire/requests.hpp"
#include "shim/cgroup/cgroup_host.hpp"
#include "shim/filesystem/host_tree.hpp"
#include "shim/filesystem/owned_folder.hpp"
#include "shim/filesystem/shared_history.hpp"
#include "shim/filesystem/staging_places.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {

/// What a launcher prepares once, and every cell inherits.
struct Host {
  /// Turns this process into a launcher.
  static Fallible<std::unique_ptr<Host>> prepare(Configure config, BaseView base);

  /// Brings the shared view of /etc up to date, before a cell copies it.
  Fallible<> refresh();
  /// For a cell of the namespace jail, once it has made the user namespace that it may need.
  Fallible<> filter_system_calls();
  /// False if a job or the host has removed or changed a folder that cells rely on.
  bool has_its_folders() const;
  /// Removes what crashed launchers left.
  void sweep() const;
  bool has_namespaces() const { return config.jail == Jail::namespaces; }

  Configure config;
  SupervisorIds supervisor;
  bool masks_etc = false;  ///< Whether the private files in /etc must be withheld one by one.
  HostTree tree;
  SharedHistory write_history;
  StagingPlaces staging_places;
  int landlock = 0;  ///< The ABI in use, or 0.
  bool seccomp = false;
  std::optional<CgroupHost> cgroups;   ///< Set by `prepare`.
  std::optional<OwnedFolder> scratch;  ///< Where there is no mount namespace to hold a tmpfs.
  Stamp scratch_access;
};

}  // namespace ringfence
