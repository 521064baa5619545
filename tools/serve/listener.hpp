#pragma once

#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "core/support/file_system.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// The socket on which `serve` takes clients. One that it made itself goes with it.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// Takes the one that systemd passed, if it did. Call before any thread starts.
  Status take_activated();
  /// Replaces a socket on which nobody listens, and nothing else.
  Status make(const std::string& path);

  int descriptor() const { return socket_.get(); }
  const std::string& path() const { return path_; }

 private:
  Fd socket_;
  std::string path_;
  std::optional<FileIdentity> made_;
};

}  // namespace ringfence
