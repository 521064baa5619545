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

// Lists of trusted certificates, each of which is in DER.

using CertificateSet = std::set<std::string>;

/// Skips whatever else the text holds, such as a key.
void add_certificates(CertificateSet& certificates, std::string_view pem);
std::string as_pem(const CertificateSet& certificates);
/// In the JKS format, with Java's usual password.
std::string as_java_key_store(const CertificateSet& certificates);

/// The proxy's CA, whose key never leaves its memory, and the caller's trust in servers. Each part
/// is made when it is first needed. Every call is safe from any thread.
class Authority {
 public:
  /// `callers_pem` adds to what the system trusts.
  explicit Authority(std::string callers_pem) : callers_pem_(std::move(callers_pem)) {}

  /// A PEM file and a Java key store, with all that the caller trusts, and the CA.
  Fallible<std::vector<int>> files_for_jobs();
  /// To answer a job as this host. It offers only HTTP/1.1.
  Fallible<TlsSession> session_as(const Destination& destination);
  /// Its handshake fails unless the server proves to be this host.
  Fallible<TlsSession> session_to(const Destination& destination);

 private:
  Fallible<> prepare();
  Fallible<> prepare_for_servers();

  std::mutex mutex_;
  std::string callers_pem_;
  CertificateSet trusted_;
  PrivateKey own_key_;
  Certificate own_certificate_;
  PrivateKey key_of_hosts_;
  TlsContext for_jobs_;
  TlsContext for_servers_;
  std::vector<Fd> files_;
};

/// After a handshake has failed.
std::string tls_failure(SSL* session);

}  // namespace ringfence
