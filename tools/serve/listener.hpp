#pragma once

#include <optional>
#include <string>
#include <vector>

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

  /// Takes the socket of a server that this one replaces. Call `claim` once that has agreed.
  void adopt(Fd socket, std::string path, bool is_socket_activated);
  void claim();
  /// Closes the socket, and leaves its file to the server that has replaced this one.
  void give_away();
  /// Removes the socket's file, and returns the clients that had connected and were not accepted.
  /// Those on systemd's socket are left for the next server.
  std::vector<Fd> close();

  bool is_socket_activated() const { return is_socket_activated_; }
  int descriptor() const { return socket_.get(); }
  /// Absolute.
  const std::string& path() const { return path_; }

 private:
  Fd socket_;
  std::string path_;
  std::optional<FileIdentity> made_;
  bool is_socket_activated_ = false;
};

}  // namespace ringfence
