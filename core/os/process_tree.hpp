// Lists and signals the descendants of this process.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// The process name of every init. No job can change it.
inline constexpr const char* kInitName = "ringfence-init";

/// The fields of /proc/PID/stat that follow the name, numbered as in proc(5).
class StatFields {
 public:
  explicit StatFields(std::string_view stat);
  std::string_view text(std::size_t field) const;
  std::uint64_t number(std::size_t field) const;

 private:
  std::vector<std::string_view> fields_;
};

/// The nearest ancestor of `pid` with this name, or 0 if there is none below `top`. Empty if the
/// process is gone, or its ancestors keep changing.
std::optional<pid_t> ancestor_named(pid_t pid, std::string_view name, pid_t top = 0);
std::vector<pid_t> parse_pids(std::string_view text);
/// Whether `pid` is `ancestor`, lies beneath it, or is gone. `root` is where /proc is found.
bool descends(int root, pid_t pid, pid_t ancestor);
/// Kills a child, and its process group with it, so that a forking loop cannot keep ahead.
void kill_child(pid_t child);
/// Whether a process has begun to exit, though it cannot be reaped yet. `root` holds its /proc.
bool is_exiting(pid_t process, int root = AT_FDCWD);
/// The number that /proc has for a process.
Fallible<pid_t> pid_in_proc(int pidfd);
/// False only if the process and its children are known to be asleep or stopped.
bool is_runnable(int pidfd);

/// All descendants of this process, which is PID 1 of their namespace or else a subreaper.
class ProcessTree {
 public:
  /// `own_proc` is an open /proc that shows our whole PID namespace, or -1 if there is none.
  explicit ProcessTree(int own_proc);

  std::vector<pid_t> children() const;
  /// The descendants, zombies included. Once it has found `enough`, it may leave out the rest.
  std::vector<pid_t> members(std::size_t enough) const;
  /// The descendants that have not exited.
  static std::vector<pid_t> living();
  /// `group` is the process group that most of the descendants are in.
  void signal_all(std::initializer_list<int> signals, pid_t group) const;
  /// Without a PID namespace this kills only the children: call it again after each child exits.
  void kill_all(pid_t group) const;

  // These two are for PID 1, and cover even the processes in its namespace whose parent is outside.

  std::size_t count_others() const;
  /// Kills them all, and returns once they are gone.
  void clear() const;

 private:
  bool is_init_;
  int proc_;
  Fd children_;  // Opened early, since an unconfined job can lower our limit on descriptors.
};

}  // namespace ringfence
