#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/os/fd.hpp"
#include "shim/proxy/openssl.hpp"

namespace ringfence {

/// One side of a proxied connection, plain or TLS. No call blocks. Until `finish` has succeeded,
/// closing the socket sends a reset, so that truncated data never looks complete.
class Wire {
 public:
  struct Headway {
    enum class Kind : std::uint8_t { done, blocked, ended, failed };
    Kind kind = Kind::done;
    std::size_t bytes = 0;
    short awaits = 0;  ///< For `blocked`: the events to poll for.
  };

  Wire() = default;
  explicit Wire(Fd socket);

  explicit operator bool() const { return static_cast<bool>(socket_); }
  int socket() const { return socket_.get(); }
  SSL* tls() const { return tls_.get(); }
  /// `session` must already be set up as a client or a server.
  void use_tls(TlsSession session);

  Headway handshake();
  Headway read(std::span<char> room);
  Headway write(std::string_view bytes);
  // These two use splice, and work only without TLS.
  Headway read_into(int pipe, std::size_t most);
  Headway write_from(int pipe, std::size_t count);
  /// Returns `done` once the kernel has sent all that was written.
  Headway flush();
  /// Flushes, and shuts down the sending side. With `politely`, TLS sends close_notify first.
  Headway finish(bool politely);
  /// Call after `ended`. True if the peer sent close_notify, or TLS is not in use.
  bool ended_politely() const;

 private:
  Headway plain_step(long count, short awaits);
  Headway tls_step(int returned, std::size_t bytes = 0);

  Fd socket_;
  TlsSession tls_;
  bool was_reset_ = false;
  bool has_said_goodbye_ = false;
};

}  // namespace ringfence
