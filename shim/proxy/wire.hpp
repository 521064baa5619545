#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/os/fd.hpp"
#include "shim/proxy/openssl.hpp"

namespace ringfence {

/// One side of a connection, plain or in TLS. No call waits. Until `finish` has succeeded, closing
/// it is a reset, so that what was cut short never seems whole.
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
  /// `session` knows which end it is.
  void use_tls(TlsSession session);

  Headway handshake();
  Headway read(std::span<char> room);
  Headway write(std::string_view bytes);
  // For a plain one, without copying.
  Headway read_into(int pipe, std::size_t most);
  Headway write_from(int pipe, std::size_t count);
  /// `done` once all that was written has left.
  Headway flush();
  /// Flushes, and ends our direction. With `politely`, TLS says so too.
  Headway finish(bool politely);
  /// After `ended`: whether TLS said so, or is not in use.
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
