#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/wire/requests.hpp"
#include "shim/explain/call_trap.hpp"
#include "shim/spawn/limits.hpp"

namespace ringfence {

/// All that the program's process does between vfork and exec, worked out beforehand.
struct SpawnPlan {
  std::string program;
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::string start;
  std::array<int, 3> streams{};
  std::vector<std::pair<int, int>> descriptors;  ///< Pairs of init's number and the program's.
  std::vector<int> cgroups;
  std::vector<ResourceLimit> limits;
  std::vector<unsigned> cpus;  ///< The CPUs to run on. Empty means any.
  FilterProgram cpu_lock;      ///< The filter that keeps the job on `cpus`.
  std::optional<unsigned> umask;
  bool takes_terminal = false;  ///< Whether stdin becomes the controlling terminal.
  /// An exec that blocks for longer, as on a file lease, fails with EINTR. Must be above 0.
  Duration exec_timeout{};
  const CallTrap* trap = nullptr;
  int ruleset = -1;
  int user_namespace = -1;
  std::optional<std::uint64_t> most_processes;  ///< In that namespace, with their threads.
  bool aslr = true;
  bool drop_capabilities = true;
  bool die_with_parent = false;
};

struct Spawned {
  pid_t pid = -1;
  Instant started{};
  Duration started_since_epoch{};
  std::uint64_t inherited_memory = 0;  ///< What a fork of a template was born with.
};

/// Call once, in a process that blocks every signal.
void prepare_for_spawning();

/// On failure no process is left, and the error's stage names the step.
Fallible<Spawned> spawn(const SpawnPlan& plan);
/// Takes the same steps in this process, which exits if one fails.
[[noreturn]] void exec_program(const SpawnPlan& plan);

}  // namespace ringfence
