#pragma once

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Enters new user and mount namespaces, in which the caller keeps its own ids.
Fallible<> enter_user_namespace();

/// A user namespace in which only `nobody` has an id. It takes root to make one.
Fallible<Fd> make_nobodys_namespace();

/// A user namespace owned by `nobody`, who is root in it. The host's root then gains no capability
/// there as the namespace's owner.
Fallible<Fd> make_namespace_owned_by_nobody();

/// Ensures that no program run from here gains privileges, and that none can inspect this process.
/// The capabilities held now are kept, for init to use.
Fallible<> seal_privileges();

/// Safe between vfork and exec.
void drop_bounding_set();

/// Safe between vfork and exec. False, with errno, on failure.
bool drop_capabilities();

/// Clears this process's effective capabilities for the lifetime of the object.
class CapabilityPause {
 public:
  CapabilityPause() { set_effective(false); }
  CapabilityPause(const CapabilityPause&) = delete;
  CapabilityPause& operator=(const CapabilityPause&) = delete;
  ~CapabilityPause() { set_effective(true); }

 private:
  static void set_effective(bool effective);
};

/// Adds to an error from making a namespace the likely cause on this host, and its cure.
Fault explain_namespace_failure(Fault error, int root);

}  // namespace ringfence
