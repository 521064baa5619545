#include "shim/proxy/client_hello.hpp"

#include <openssl/err.h>

namespace ringfence {

ClientHello::ClientHello() {
  static const TlsContext kContext = [] {
    TlsContext context(SSL_CTX_new(TLS_server_method()));
    if (context) SSL_CTX_set_client_hello_cb(context.get(), on_hello, nullptr);
    return context;
  }();
  session_.reset(SSL_new(kContext.get()));
  if (!session_) return;
  SSL_set_app_data(session_.get(), this);
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));
}

int ClientHello::on_hello(SSL* session, int* /*alert*/, void* /*unused*/) {
  auto& self = *static_cast<ClientHello*>(SSL_get_app_data(session));
  self.progress_ = Progress::read;
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(session, TLSEXT_TYPE_server_name, &bytes, &size) == 1) {
    // The prefix is the list's length, the name's type and its length. Only one name is allowed.
    constexpr std::size_t kPrefix = 5;
    const auto length_at = [&](std::size_t at) {
      return bytes[at] * std::size_t{256} + bytes[at + 1];
    };
    if (size > kPrefix && length_at(0) == size - 2 && bytes[2] == TLSEXT_NAMETYPE_host_name &&
        length_at(3) == size - kPrefix) {
      self.server_name_.emplace(bytes + kPrefix, bytes + size);
    } else {
      self.progress_ = Progress::malformed;
    }
  }
  return SSL_CLIENT_HELLO_RETRY;
}

ClientHello::Progress ClientHello::feed(std::string_view bytes) {
  if (!session_) return Progress::malformed;
  if (progress_ != Progress::unfinished) return progress_;
  BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size()));
  ERR_clear_error();
  const int why = SSL_get_error(session_.get(), SSL_accept(session_.get()));
  if (progress_ == Progress::unfinished && why != SSL_ERROR_WANT_READ)
    progress_ = Progress::malformed;
  return progress_;
}

}  // namespace ringfence
