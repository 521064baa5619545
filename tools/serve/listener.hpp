#pragma once

#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "core/support/file_system.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// The listening socket of `serve`. The destructor removes the socket file if `make` created it.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// Adopts the socket from systemd's socket activation, if any. Call before any thread starts.
  Status take_activated();
  /// Listens at `path`. It replaces a stale socket there, but fails if any other file is there.
  Status make(const std::string& path);

  int descriptor() const { return socket_.get(); }
  const std::string& path() const { return path_; }

 private:
  Fd socket_;
  std::string path_;
  std::optional<FileIdentity> made_;
};

}  // namespace ringfence
