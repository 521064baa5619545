// What differs between the jails, as init sees them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/os/landlock.hpp"
#include "core/view/view.hpp"
#include "shim/jail/host.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// What the program needs in order to step inside.
struct Entrance {
  int ruleset = -1;
  int user_namespace = -1;
  int given_files =
      -1;  ///< The directory in which those of `files` that are mounted are to be filled.
  std::string home;
  std::string temporary;
  Features enforced;
  Features unenforced;
};

/// What init has opened for one job.
struct JobSupplies {
  std::vector<HeldRule> streams;  ///< Those that are files.
  int new_pipe = -1;              ///< One that was made for this job, if there is any.
  Stagings& stagings;
  std::vector<std::string> cgroups;  ///< The directories of its own.
  std::span<const Fd> trust;  ///< As a `ProxyAnswer` brings them, if the job is to have them.
};

class Confinement {
 public:
  virtual ~Confinement() = default;

  /// Call before each job. False if the host, or another sandbox's job, has changed this idle
  /// sandbox.
  virtual bool is_fit() = 0;
  /// A /proc of the sandbox's own that hides nothing, or -1.
  virtual int own_proc() const { return -1; }
  /// The directory of its own pseudo-terminals, or -1.
  virtual int own_terminals() const { return -1; }
  /// Those of a network that the proxy does not know yet.
  virtual std::vector<Fd> take_proxy_sockets() { return {}; }
  /// The descriptors that it holds only because of earlier jobs.
  virtual std::size_t descriptors_kept() const = 0;
  /// It may add `generated` entries to the view. After an error, `reset` tells whether the sandbox
  /// can go on.
  virtual Fallible<Entrance> prepare(const Launch& launch, View& view,
                                     const JobSupplies& supplies) = 0;
  /// Call on SIGIO while the job runs: the host may have replaced what is hidden.
  virtual Fallible<> cover_again() { return Ok{}; }
  /// Undoes what `prepare` did for that job alone. Init no longer sees its view afterwards.
  virtual void leave_view() = 0;
  /// Removes all that the last job left. False if that cannot be shown, and the sandbox must end.
  virtual bool reset() = 0;
};

/// Each turns a new sandbox into its jail.
Fallible<std::unique_ptr<Confinement>> enter_namespace_jail(Host& host, const SandboxSpec& spec);
/// The `landlock` jail, and `none`.
Fallible<std::unique_ptr<Confinement>> enter_host_jail(Host& host, std::uint64_t sandbox,
                                                       const SandboxSpec& spec);

}  // namespace ringfence
