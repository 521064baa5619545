// Smart pointers for OpenSSL's objects.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace ringfence {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

using TlsSession = std::unique_ptr<SSL, FreeWith<SSL_free>>;
using TlsContext = std::unique_ptr<SSL_CTX, FreeWith<SSL_CTX_free>>;
using TlsBuffer = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;

}  // namespace ringfence
