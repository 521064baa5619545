#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>
#include "shim/explain/call_trap.hpp"
#include "shim/explain/endpoints.hpp"
#include "shim/explain/examiner.hpp"

namespace ringfence {

/// `explain`: looks at each call of a job's that the sandbox could stand in the way of.
class Observer {
 public:
  static Fallible<CallTrap> trap_for(const Host& host, const SandboxSpec& spec,
                                     const Launch& launch);

  Observer(const JobContext& context, const SandboxSpec& spec)
      : context_(context), spec_(spec), examiner_(context) {}

  /// `is_refused` says whether the jail's filter refuses it.
  void examine(const seccomp_notif& notice, bool is_refused);
  /// For the program that init starts, and for what the kernel loads to run it.
  void note_program(const std::string& path, const std::string& directory, int depth = 0);
  std::vector<Denial> denials() const { return denials_.fold(context_.launch.home); }

 private:
  void note(const std::optional<DeniedAccess>& denied);
  bool is_new(const PathAccess& access);
  /// False if the sandbox withholds it.
  bool note_access(const CallingThread& caller, const PathAccess& access);
  void note_making(const CallingThread& caller, const PathAccess& access);
  void note_paths(const CallingThread& caller, const seccomp_data& call);
  void note_address(const CallingThread& caller, const seccomp_data& call);
  bool host_listens_at(const Endpoint& endpoint) const;

  const JobContext& context_;
  const SandboxSpec& spec_;
  Examiner examiner_;
  DenialList denials_;
  std::unordered_set<std::size_t> examined_;  // Hashes of accesses.
  std::set<std::string> bound_;               // The job's own ports and names.
};

}  // namespace ringfence
