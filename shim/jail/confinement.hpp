// shim/jail confines a job. Init drives each jail through `Confinement`: `prepare` applies a job's
// view, and `reset` makes the sandbox as good as new for the next job.
//
// namespace_jail.cpp shows the view as mounts in private namespaces. host_jail.cpp stays in the
// host's namespaces, and uses Landlock rules (path_rules.hpp) or, for `none`, nothing. Read
// host.hpp for what a launcher prepares for both, and seccomp_generator.cpp for the denied calls.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/os/landlock.hpp"
#include "core/view/view.hpp"
#include "shim/jail/host.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// What init needs from a prepared jail in order to start the program in it.
struct PreparedJail {
  int ruleset = -1;
  int user_namespace = -1;
  /// Whether RLIMIT_NPROC counts the processes in that namespace, and so can enforce `pids`.
  bool counts_processes = false;
  int given_files = -1;  ///< The directory in which init fills the `files` that are mounted.
  std::string home;
  std::string temporary;
  Features enforced;
  Features unenforced;
};

/// What init has opened for one job.
struct JobSupplies {
  std::vector<InheritedFile> streams;  ///< The streams that need a Landlock rule.
  int new_pipe = -1;                   ///< A pipe that was created for this job, or -1.
  Stagings& stagings;
  std::vector<std::string> cgroups;  ///< The directories of the job's own cgroups.
  std::span<const Fd> trust;         ///< The proxy's PEM file and Java key store, or empty.
};

class Confinement {
 public:
  virtual ~Confinement() = default;

  /// Call before each job. False if the host or another sandbox's job has changed this sandbox.
  virtual bool is_fit() = 0;
  /// A descriptor of the sandbox's private /proc with nothing masked, or -1.
  virtual int own_proc() const { return -1; }
  /// A descriptor of the sandbox's private /dev/pts, or -1.
  virtual int own_terminals() const { return -1; }
  /// Hands over the sockets for the proxy. Empty unless the network namespace is new.
  virtual std::vector<Fd> take_proxy_sockets() { return {}; }
  /// How many descriptors the jail still holds open because of earlier jobs.
  virtual std::size_t descriptors_kept() const = 0;
  /// Applies the view, and may add `generated` entries to it. After an error, `reset` tells whether
  /// the sandbox can take another job.
  virtual Fallible<PreparedJail> prepare(const Launch& launch, View& view,
                                         const JobSupplies& supplies) = 0;
  /// Call on SIGIO while the job runs, to mask hidden files that the host has replaced.
  virtual Fallible<> mask_again() { return Ok{}; }
  /// Undoes what `prepare` did for this job alone. Afterwards init no longer sees the job's view.
  virtual void leave_view() = 0;
  /// Removes all that the last job left. False if something may remain, so the sandbox must end.
  virtual bool reset() = 0;
};

/// Init calls one of these two functions, once, to set up a new sandbox.
Fallible<std::unique_ptr<Confinement>> enter_namespace_jail(Host& host, const SandboxSpec& spec);
/// The `landlock` jail, and `none`.
Fallible<std::unique_ptr<Confinement>> enter_host_jail(Host& host, std::uint64_t sandbox,
                                                       const SandboxSpec& spec);

}  // namespace ringfence
