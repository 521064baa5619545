#pragma once

#include <memory>
#include <optional>

#include "core/wire/requests.hpp"
#include "shim/cgroup/cgroup_host.hpp"
#include "shim/filesystem/mounts.hpp"
#include "shim/filesystem/owned_folder.hpp"
#include "shim/filesystem/system_view.hpp"

namespace ringfence {

/// What a launcher prepares once, and every cell inherits.
struct Host {
  /// Turns this process into a launcher. A `bare` jail shows its jobs nothing but their grants.
  static Fallible<std::unique_ptr<Host>> prepare(Configure config, bool bare);

  /// Brings the shared view of /etc up to date, before a cell copies it.
  Fallible<> refresh();
  /// Removes what crashed launchers left.
  void sweep() const;
  Fallible<HostVisit> visit() const {
    return HostVisit::begin(host_mounts.get(), own_mounts.get());
  }
  Fallible<> note_own_mounts();
  bool has_namespaces() const { return config.jail == Jail::namespaces; }

  Configure config;
  bool masks_etc = false;  ///< Whether `private_files` must be withheld one by one.
  bool bare = false;
  Fd root;         ///< The host's root folder.
  Fd host_mounts;  ///< A mount namespace that follows the host's. Namespace jail only.
  Fd own_mounts;   ///< This process's mount namespace. Namespace jail only.
  SystemView system;
  PrivateFiles private_files;
  WriteHistory write_history;
  int landlock = 0;  ///< The ABI in use, or 0.
  bool seccomp = false;
  std::optional<CgroupHost> cgroups;
  std::string scratch_parent;
  std::optional<OwnedFolder> scratch;  ///< Where there is no mount namespace to hold a tmpfs.
};

}  // namespace ringfence
