#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "shim/proxy/openssl.hpp"

namespace ringfence {

/// Reads the start of a TLS connection, and answers nothing.
class ClientHello {
 public:
  enum class Progress : std::uint8_t { unfinished, read, malformed };

  ClientHello();
  ClientHello(const ClientHello&) = delete;
  ClientHello& operator=(const ClientHello&) = delete;

  /// Takes each byte once.
  Progress feed(std::string_view bytes);
  /// Once it is `read`. Empty if it names none.
  const std::optional<std::string>& server_name() const { return server_name_; }

 private:
  static int on_hello(SSL* session, int* alert, void* unused);

  TlsSession session_;
  Progress progress_ = Progress::unfinished;
  std::optional<std::string> server_name_;
};

}  // namespace ringfence
