#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/os/packet.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {

/// Holds up some of a job's system calls until init has looked at them. What it then allows rests
/// on the call's registers alone, which the job cannot change meanwhile.
class CallTrap {
 public:
  static Fallible<CallTrap> create(FilterProgram jail, std::span<const long> watched);

  /// In the program's process, between vfork and exec. False, with errno, on failure.
  bool set() const;
  /// In init, after each try to start the program.
  void take_listener();
  /// Once it has started, since the job could list the sockets that served for that.
  void end_handover() { handover_ = {}; }

  /// Readable when a call waits. -1 once none can come.
  int descriptor() const { return listener_.get(); }
  void close() { listener_.reset(); }

  /// Empty if the call was interrupted meanwhile.
  std::optional<seccomp_notif> receive();
  /// Whether a signal ended a call's wait before init came to it. The kernel starts such a call
  /// again only if the handler has SA_RESTART.
  bool missed_a_call() const { return missed_a_call_; }
  /// The errno with which the jail's filter refuses it, or 0.
  int refusal_of(const seccomp_data& call) const;
  /// Lets the call go on, or fails it with that errno.
  void answer(const seccomp_notif& notice, int refusal) const;
  /// For a call that init has made in the job's place. The job's own does not go on.
  void answer_as_done(const seccomp_notif& notice, int error) const;

 private:
  FilterProgram jail_;
  FilterProgram watching_;
  SocketPair handover_;
  Fd listener_;
  std::optional<std::uint64_t> last_id_;
  bool missed_a_call_ = false;
};

/// A thread of the job's that waits in a system call. Its memory can change after it is read.
struct CallingThread {
  /// Fewer if its memory ends there.
  std::string bytes_at(std::uint64_t address, std::size_t size) const;
  std::optional<std::string> path_at(std::uint64_t address) const;
  /// Of a descriptor, or for AT_FDCWD of its directory.
  std::optional<std::string> directory_at(int descriptor) const;
  std::vector<std::string> arguments() const;

  int proc;
  pid_t id;
};

}  // namespace ringfence
