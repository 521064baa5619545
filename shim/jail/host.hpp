#pragma once

#include <memory>
#include <optional>

#include "core/os/landlock.hpp"
#include "core/os/owned_directory.hpp"
#include "core/wire/requests.hpp"
#include "shim/cgroup/cgroup_host.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/host/shared_history.hpp"
#include "shim/jail/seccomp.hpp"
#include "shim/mounts/root_tree.hpp"
#include "shim/outputs/staging_places.hpp"
#include "shim/outputs/undo_log.hpp"

namespace ringfence {

/// What a launcher prepares once, and every sandbox inherits.
struct Host {
  /// Turns this process into a launcher.
  static Fallible<std::unique_ptr<Host>> prepare(Configure config, BaseView base);

  /// Brings the shared view of /etc up to date, before a sandbox copies it.
  Fallible<> refresh();
  FilterProgram filter_for(const SandboxSpec& spec) const;
  /// For a sandbox, once it has made the user namespace that it may need.
  Fallible<> filter_system_calls(const SandboxSpec& spec);
  ProcAccess proc_access(const SandboxSpec& spec) const;
  /// False if a job or the host has removed or changed a directory that sandboxes rely on.
  bool has_its_directories() const;
  /// Removes what crashed launchers left.
  void sweep() const;
  /// Undoes what dead jobs left of their outputs.
  void sweep_outputs() const;
  /// Whether a job of the `landlock` jail may make Unix sockets.
  bool allows_own_sockets() const { return landlock >= kLandlockNamedSockets; }
  bool has_namespaces() const { return config.jail == Jail::namespaces; }

  Configure config;
  SupervisorIds supervisor;
  bool masks_etc = false;  ///< Whether the private files in /etc must be withheld one by one.
  bool is_owner_of_proc = false;
  /// For such an owner: a user namespace of nobody's, to own the sandboxes' networks and their
  /// files.
  Fd network_owner;
  HostTree tree;
  SharedHistory write_history;
  std::string private_directory;  ///< Only in the `namespace` jail, as are the next two.
  StagingPlaces staging_places;
  UndoLog undo_log;
  PrivateDirectory rescued;
  int landlock = 0;  ///< The ABI in use, or 0.
  bool seccomp = false;
  bool guards_metadata =
      false;  ///< Init makes such changes for the job, since Landlock lets all by.
  std::optional<CgroupHost> cgroups;      ///< Set by `prepare`.
  std::optional<OwnedDirectory> scratch;  ///< Where there is no mount namespace to hold a tmpfs.
  MetadataSnapshot scratch_access;
};

}  // namespace ringfence
