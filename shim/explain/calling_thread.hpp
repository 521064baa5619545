#pragma once

#include <sys/types.h>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ringfence {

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
