#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/os/packet.hpp"
#include "shim/explain/path_calls.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {

/// Pauses some of a job's system calls until init answers, through a seccomp listener. Init decides
/// whether a call may continue from its registers alone, which the job cannot change meanwhile.
class CallTrap {
 public:
  static Fallible<CallTrap> create(FilterProgram jail, std::span<const long> watched);

  /// Installs the filter and sends init the listener. Call it between vfork and exec. On failure,
  /// returns false and sets errno.
  bool set() const;
  /// Receives the listener. Init calls this after each attempt to start the program.
  void take_listener();
  /// For a filter that was installed in another way.
  void take_listener(Fd listener);
  /// Closes the handover sockets once the program runs, since the job could otherwise list them.
  void end_handover() { handover_ = {}; }

  /// The listener, which is readable while a call waits. -1 once no more calls can come.
  int descriptor() const { return listener_.get(); }
  void close() { listener_.reset(); }

  /// Empty if the call was interrupted meanwhile.
  std::optional<seccomp_notif> receive();
  /// Whether a signal interrupted a paused call before init received it. The kernel restarts such a
  /// call only if the handler has SA_RESTART.
  bool missed_a_call() const { return missed_a_call_; }
  /// The errno with which the jail's filter refuses the call, or 0 if it allows the call.
  int refusal_of(const seccomp_data& call) const;
  /// Lets the call continue if `refusal` is 0, and otherwise fails it with that errno.
  void answer(const seccomp_notif& notice, int refusal) const;
  /// Answers with the result of a call that init made for the job. The job's call does not run.
  void answer_as_done(const seccomp_notif& notice, int error) const;

 private:
  FilterProgram jail_;
  FilterProgram watching_;
  SocketPair handover_;
  Fd listener_;
  std::optional<std::uint64_t> last_id_;
  bool missed_a_call_ = false;
};

/// A job's thread that is paused in a system call. Its memory can change after it is read.
struct CallingThread {
  /// Returns fewer than `size` bytes if the readable memory ends early.
  std::string bytes_at(std::uint64_t address, std::size_t size) const;
  std::optional<std::string> path_at(std::uint64_t address) const;
  /// The path of one of the thread's descriptors, or of its working directory for AT_FDCWD.
  std::optional<std::string> directory_at(int descriptor) const;
  std::vector<std::string> arguments() const;
  /// The paths that the call names, as far as they can be read.
  std::vector<PathAccess> accesses_in(const seccomp_data& call) const;

  int proc;
  pid_t id;
};

}  // namespace ringfence
