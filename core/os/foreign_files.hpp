// Calls on a descriptor that another process opened. Its file may lie on a network or FUSE file
// system that hangs, and there even fstat and close wait for the server.
#pragma once

#include <optional>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/file_system.hpp"

namespace ringfence {

/// Empty unless the descriptor is a pipe or a named pipe. It never waits.
std::optional<FileIdentity> pipe_identity(int fd);

/// Owns descriptors, and closes those that could make it wait on a short-lived thread.
class ForeignFiles {
 public:
  ForeignFiles() = default;
  ForeignFiles(ForeignFiles&&) = default;
  ForeignFiles& operator=(ForeignFiles&& other) noexcept {
    files_.swap(other.files_);
    return *this;
  }
  ~ForeignFiles() { close(); }

  /// Returns the descriptor's number.
  int add(Fd file) { return files_.emplace_back(std::move(file)).get(); }
  std::vector<int> numbers() const;
  std::size_t size() const { return files_.size(); }
  void close();
  std::vector<Fd> release() { return std::exchange(files_, {}); }

 private:
  std::vector<Fd> files_;
};

}  // namespace ringfence
