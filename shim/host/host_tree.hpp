#pragma once

#include "core/os/host_files.hpp"
#include "core/os/mount_calls.hpp"
#include "core/view/view.hpp"
#include "shim/host/private_files.hpp"

namespace ringfence {

/// A shim's way back to the host's files, once it has left them for a root of its own.
struct HostTree {
  HostFiles files() const { return HostFiles(root.get()); }
  Fallible<HostVisit> visit() const {
    return HostVisit::begin(host_mounts.get(), own_mounts.get());
  }
  /// Of a directory of the host's, and not yet attached.
  Fallible<Fd> writable_copy_of(int directory) const;
  /// Call after entering a new mount namespace.
  Fallible<> note_own_mounts();

  Fd root;         ///< The host's root directory.
  Fd host_mounts;  ///< A mount namespace that follows the host's. Namespace jail only.
  Fd own_mounts;   ///< This process's mount namespace. Namespace jail only.
  BaseView base;
  PrivateFiles private_files;
};

}  // namespace ringfence
