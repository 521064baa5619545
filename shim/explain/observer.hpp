// shim/explain tells the user what the sandbox denied a job, and which option (the cure) would
// allow it. Enforcement never depends on these results.
//
// With `explain`, a seccomp listener (call_trap.hpp) pauses the job's system calls. `Observer`
// decodes each call, and examiner.hpp compares the job's access with the caller's on the host.
// Without `explain`, hints.hpp guesses from the command line after the job has ended.
// scratch_files.hpp finds the files that would vanish with the job.
#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>
#include "shim/explain/call_trap.hpp"
#include "shim/explain/endpoints.hpp"
#include "shim/explain/examiner.hpp"

namespace ringfence {

/// Examines each system call of a job that the sandbox could deny, and collects the denials.
class Observer {
 public:
  static Fallible<CallTrap> trap_for(const Host& host, const SandboxSpec& spec,
                                     const Launch& launch);

  Observer(const JobContext& context, const SandboxSpec& spec)
      : context_(context), spec_(spec), examiner_(context) {}

  /// `is_refused` says whether the jail's seccomp filter refuses the call.
  void examine(const seccomp_notif& notice, bool is_refused);
  /// Examines an exec of `path`, and of the interpreters that the kernel would load for it.
  void note_program(const std::string& path, const std::string& directory, int depth = 0);
  std::vector<Denial> denials() const { return denials_.fold(context_.launch.home); }

 private:
  void note(const std::optional<DeniedAccess>& denied);
  bool is_new(const PathAccess& access);
  /// Returns false if the sandbox denies the access.
  bool note_access(const CallingThread& caller, const PathAccess& access);
  void note_making(const CallingThread& caller, const PathAccess& access);
  void note_paths(const CallingThread& caller, const seccomp_data& call);
  void note_address(const CallingThread& caller, const seccomp_data& call);
  bool host_listens_at(const Endpoint& endpoint) const;

  const JobContext& context_;
  const SandboxSpec& spec_;
  Examiner examiner_;
  DenialList denials_;
  std::unordered_set<std::size_t> examined_;  // Hashes of the accesses already examined.
  std::set<std::string> bound_;               // The ports and socket names that the job has bound.
};

}  // namespace ringfence
