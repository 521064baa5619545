// What /proc says that one process uses. `proc` is a descriptor of /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "ringfence/job.hpp"

namespace ringfence {

/// In bytes.
struct MemoryUsage {
  std::uint64_t anonymous = 0;  ///< With what is swapped out.
  std::uint64_t shared = 0;     ///< Shared memory, and mapped files of any tmpfs.
  std::uint64_t files = 0;      ///< Other mapped files, which the kernel can drop at any time.
  std::uint64_t peak = 0;       ///< The most that was ever resident, files included.
};

struct ProcessUsage {
  pid_t pid = 0;
  pid_t parent = 0;
  std::uint64_t threads = 0;
  bool is_fork = false;  ///< It has executed no program, so it may share its parent's pages.
  bool is_runnable = false;
  bool ignores_children = false;  ///< Its children are not waited for, so their times are lost.
  Duration cpu{};                 ///< With that of the children that it has waited for.
  std::uint64_t faults = 0;
  std::uint64_t faults_of_waited = 0;  ///< Grows whenever it waits for a child.
  MemoryUsage memory;
};

/// Empty if the process is gone.
std::optional<ProcessUsage> usage_of(int proc, pid_t pid, bool with_memory);
/// The bytes of a process that belong to no named file. A page that N processes share counts as
/// 1/N. It is slow, since the kernel visits every page.
std::optional<std::uint64_t> proportional_memory_of(int proc, pid_t pid);
/// The bytes that all processes of the machine have ever been given in transparent huge pages.
std::uint64_t huge_pages_given(int proc);
/// The id that the newest process or thread of our PID namespace was given.
pid_t last_process_id(int proc);

}  // namespace ringfence
