#pragma once

#include <memory>
#include <optional>

#include "core/os/landlock.hpp"
#include "core/os/owned_directory.hpp"
#include "core/wire/requests.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/host/shared_history.hpp"
#include "shim/jail/seccomp.hpp"
#include "shim/limits/cgroup_host.hpp"
#include "shim/mounts/root_tree.hpp"
#include "shim/outputs/staging_places.hpp"
#include "shim/outputs/undo_log.hpp"

namespace ringfence {

/// What a launcher prepares once, and every sandbox inherits.
struct Host {
  /// The two steps that set this process up as a launcher. In the `namespace` jail, the first
  /// enters new namespaces, which it can do while the supervisor is still starting. Without a
  /// `base`, jobs see the system.
  static Fallible<std::unique_ptr<Host>> enter(Jail jail, std::optional<BaseView> base = {});
  Fallible<> configure(Configure wanted);

  /// Brings the list of /etc's private files up to date, and returns whether it changed. It does
  /// not wait for the first scan.
  Fallible<bool> refresh();
  FilterProgram filter_for(const SandboxSpec& spec) const;
  /// Installs init's seccomp filter. Call it after making any user namespace, which it forbids.
  Fallible<> filter_system_calls(const SandboxSpec& spec);
  ProcAccess proc_access(const SandboxSpec& spec) const;
  /// False if a job or the host has removed or changed a directory that sandboxes rely on.
  bool has_its_directories() const;
  /// Removes what crashed launchers left.
  void sweep() const;
  /// Rolls back and removes the unfinished outputs of jobs whose init died.
  void sweep_outputs() const;
  /// Whether a job of the `landlock` jail may make Unix sockets.
  bool allows_own_sockets() const { return landlock >= kLandlockNamedSockets; }
  bool has_namespaces() const { return config.jail == Jail::namespaces; }

  Configure config;
  SupervisorIds supervisor;
  bool masks_etc = false;  ///< Whether the private files in /etc must be withheld one by one.
  Fd own_etc;              ///< An /etc that needs no masks, until the template takes it.
  bool is_owner_of_proc = false;
  /// If `is_owner_of_proc`: a user namespace of the user `nobody`. It owns the sandboxes' network
  /// namespaces, so that jobs do not own those networks' files in /proc.
  Fd network_owner;
  HostTree tree;
  SharedHistory write_history;
  std::string private_directory;  ///< This and the next two are for the `namespace` jail only.
  StagingPlaces staging_places;
  UndoLog undo_log;
  PrivateDirectory rescued;
  int landlock = 0;  ///< The Landlock ABI version in use, or 0.
  bool seccomp = false;
  /// Whether init checks and makes a job's chmod, chown and similar calls, which Landlock ignores.
  bool guards_metadata = false;
  std::optional<CgroupHost> cgroups;      ///< Set by `configure`.
  std::optional<OwnedDirectory> scratch;  ///< Holds scratch space in the jails that have no tmpfs.
  MetadataSnapshot scratch_access;
};

}  // namespace ringfence
