// Lists of trusted certificates, each of which is in DER.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ringfence {

using CertificateSet = std::set<std::string>;

/// Skips whatever else the text holds, such as a key.
void add_certificates(CertificateSet& certificates, std::string_view pem);
std::string as_pem(const CertificateSet& certificates);
/// In the JKS format, with Java's usual password.
std::string as_java_key_store(const CertificateSet& certificates);

}  // namespace ringfence
