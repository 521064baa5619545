#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/egress/rule.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "shim/proxy/openssl.hpp"

namespace ringfence {

// Trusted certificates, each in DER.

using CertificateSet = std::set<std::string>;

/// Adds the certificates in `pem`, and skips anything else, such as a key.
void add_certificates(CertificateSet& certificates, std::string_view pem);
std::string as_pem(const CertificateSet& certificates);
/// In the JKS format, with Java's usual password.
std::string as_java_key_store(const CertificateSet& certificates);

/// The proxy's CA, whose key never leaves this process, and the CAs that the caller trusts for
/// servers. Each part is made when it is first needed. All methods are thread-safe.
class Authority {
 public:
  /// `callers_pem` adds to what the system trusts.
  explicit Authority(std::string callers_pem) : callers_pem_(std::move(callers_pem)) {}

  /// Descriptors of a PEM file and a Java key store. Each has the trusted CAs and the proxy's CA.
  Fallible<std::vector<int>> files_for_jobs();
  /// A server session that presents itself to the job as `destination`. It offers only HTTP/1.1.
  Fallible<TlsSession> session_as(const Destination& destination);
  /// A client session, whose handshake fails unless the server proves to be `destination`.
  Fallible<TlsSession> session_to(const Destination& destination);
  /// The end of the message for a failed handshake with a server.
  std::string cure_for_distrust();

 private:
  Fallible<> prepare();
  Fallible<> prepare_for_servers();

  std::mutex mutex_;
  std::string callers_pem_;
  CertificateSet trusted_;
  bool has_system_bundle_ = false;
  PrivateKey own_key_;
  Certificate own_certificate_;
  PrivateKey key_of_hosts_;
  TlsContext for_jobs_;
  TlsContext for_servers_;
  std::vector<Fd> files_;
};

/// The reason why the session's handshake failed.
std::string tls_failure(SSL* session);

}  // namespace ringfence
