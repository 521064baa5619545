#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/os/fd.hpp"
#include "shim/proxy/openssl.hpp"

namespace ringfence {

/// One side of a proxied connection, plain or TLS. No call blocks. Until `finish` has succeeded,
/// closing the socket sends a reset, so that truncated data never looks complete.
class Transport {
 public:
  struct TransferResult {
    enum class Kind : std::uint8_t { done, blocked, ended, failed };
    Kind kind = Kind::done;
    std::size_t bytes = 0;
    short awaits = 0;  ///< For `blocked`: the events to poll for.
  };

  Transport() = default;
  explicit Transport(Fd socket);

  explicit operator bool() const { return static_cast<bool>(socket_); }
  int socket() const { return socket_.get(); }
  SSL* tls() const { return tls_.get(); }
  /// `session` must already be set up as a client or a server.
  void use_tls(TlsSession session);

  TransferResult handshake();
  TransferResult read(std::span<char> room);
  TransferResult write(std::string_view bytes);
  // These two use splice, and work only without TLS.
  TransferResult read_into(int pipe, std::size_t most);
  TransferResult write_from(int pipe, std::size_t count);
  /// Returns `done` once the kernel has sent all that was written.
  TransferResult flush();
  /// Flushes, and shuts down the sending side.
  TransferResult finish(bool with_close_notify);
  /// Call after `ended`. True if the peer sent close_notify, or TLS is not in use.
  bool ended_cleanly() const;

 private:
  TransferResult plain_step(long count, short awaits);
  TransferResult tls_step(int returned, std::size_t bytes = 0);

  Fd socket_;
  TlsSession tls_;
  bool was_reset_ = false;
  bool has_sent_close_notify_ = false;
};

}  // namespace ringfence
