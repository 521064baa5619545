#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "shim/proxy/openssl.hpp"

namespace ringfence {

/// Parses a TLS ClientHello to find the server name (SNI). It sends no reply.
class ClientHello {
 public:
  enum class Progress : std::uint8_t { unfinished, read, malformed };

  ClientHello();
  ClientHello(const ClientHello&) = delete;
  ClientHello& operator=(const ClientHello&) = delete;

  /// Pass only the bytes that are new since the last call.
  Progress feed(std::string_view bytes);
  /// Valid once `feed` has returned `read`. Empty if the client sent no server name.
  const std::optional<std::string>& server_name() const { return server_name_; }

 private:
  static int on_hello(SSL* session, int* alert, void* unused);

  TlsSession session_;
  Progress progress_ = Progress::unfinished;
  std::optional<std::string> server_name_;
};

}  // namespace ringfence
