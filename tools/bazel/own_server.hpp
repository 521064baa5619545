#pragma once

#include <sys/types.h>

#include "core/os/fd.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence {

/// A `ringfence serve` for this process alone, so that an action is run in one way with a server
/// and without.
class OwnServer {
 public:
  OwnServer() = default;
  OwnServer(const OwnServer&) = delete;
  OwnServer& operator=(const OwnServer&) = delete;
  /// Waits for its end, so close the connection first.
  ~OwnServer();

  /// Returns the connection. It takes out of `options` those that hold for a whole server.
  Result<Fd> start(Words& options);

 private:
  pid_t pid_ = -1;
};

}  // namespace ringfence
