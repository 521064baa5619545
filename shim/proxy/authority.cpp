#include "shim/proxy/authority.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include <array>
#include <cstdint>

#include "core/egress/policy.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/proxy/openssl.hpp"

namespace ringfence {
namespace {

void free_in_openssl(void* memory) { OPENSSL_free(memory); }

void add_number(std::string& bytes, std::uint64_t number, unsigned width) {
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
}

void add_sized(std::string& bytes, std::string_view text, unsigned width) {
  add_number(bytes, text.size(), width);
  bytes += text;
}

const unsigned char* as_bytes(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

using Extensions = std::initializer_list<std::pair<int, std::string>>;

constexpr long kDay = 24L * 60 * 60;
constexpr std::string_view kOnlyHttp1 = "\x08http/1.1";

Fallible<> in_openssl(bool worked) {
  if (worked) return Ok{};
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return Fault{Stage::proxy, EIO,
               std::string("OpenSSL failed: ") + (reason != nullptr ? reason : "no reason")};
}

/// Makes a certificate for `key`. It is self-signed if `issuer` is null.
Fallible<Certificate> certify(EVP_PKEY* key, const char* name, long days, Extensions extensions,
                              X509* issuer, EVP_PKEY* issuers_key) {
  Certificate made(X509_new());
  X509* certificate = made.get();
  const std::unique_ptr<X509_NAME, FreeWith<X509_NAME_free>> subject(X509_NAME_new());
  std::uint64_t serial = 0;
  RF_CHECK(in_openssl(made && subject &&
                      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1));
  if (issuer == nullptr) issuer = certificate;
  RF_CHECK(in_openssl(
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1U) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(certificate), days * kDay) != nullptr &&
      X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name), -1, -1, 0) == 1 &&
      X509_set_subject_name(certificate, subject.get()) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(certificate, key) == 1));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    RF_CHECK(in_openssl(extension && X509_add_ext(certificate, extension.get(), -1) == 1));
  }
  RF_CHECK(in_openssl(X509_sign(certificate, issuers_key, EVP_sha256()) > 0));
  return made;
}

std::string as_der(X509* certificate) {
  std::string bytes(static_cast<std::size_t>(std::max(i2d_X509(certificate, nullptr), 0)), '\0');
  auto* end = reinterpret_cast<unsigned char*>(bytes.data());
  i2d_X509(certificate, &end);
  return bytes;
}

int choose_http1(SSL* /*session*/, const unsigned char** chosen, unsigned char* size,
                 const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                          reinterpret_cast<const unsigned char*>(kOnlyHttp1.data()),
                                          kOnlyHttp1.size(), offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

void add_certificates(CertificateSet& certificates, std::string_view pem) {
  const TlsBuffer text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  unsigned char* bytes = nullptr;
  long size = 0;
  while (text && PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509, text.get(), nullptr,
                                    nullptr) == 1) {
    const std::unique_ptr<unsigned char, FreeWith<free_in_openssl>> owned(bytes);
    certificates.emplace(bytes, bytes + size);
  }
}

std::string as_pem(const CertificateSet& certificates) {
  const TlsBuffer text(BIO_new(BIO_s_mem()));
  for (const std::string& each : certificates)
    PEM_write_bio(text.get(), PEM_STRING_X509, "", as_bytes(each), static_cast<long>(each.size()));
  char* start = nullptr;
  const long size = BIO_get_mem_data(text.get(), &start);
  return {start, start + std::max(size, 0L)};
}

std::string as_java_key_store(const CertificateSet& certificates) {
  constexpr std::uint32_t kMagic = 0xFEEDFEED;
  constexpr std::uint32_t kVersion = 2;
  constexpr std::uint32_t kTrustedEntry = 2;
  std::string store;
  for (const std::size_t number : {std::size_t{kMagic}, std::size_t{kVersion}, certificates.size()})
    add_number(store, number, 4);
  std::size_t alias = 0;
  for (const std::string& each : certificates) {
    add_number(store, kTrustedEntry, 4);
    add_sized(store, std::to_string(++alias), 2);
    add_number(store, 0, 8);  // The entry's creation time.
    add_sized(store, "X.509", 2);
    add_sized(store, each, 4);
  }
  // The file ends with the SHA-1 of the password in UTF-16, a fixed phrase, and all earlier bytes.
  std::string hashed;
  for (const char letter : std::string_view("changeit")) hashed += {'\0', letter};
  hashed += "Mighty Aphrodite" + store;
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(as_bytes(hashed), hashed.size(), hash.data());
  return store.append(hash.begin(), hash.end());
}

Fallible<> Authority::prepare() {
  if (for_jobs_) return Ok{};
  std::vector<const char*> bundles(kSystemBundles.begin(), kSystemBundles.end());
  bundles.push_back(X509_get_default_cert_file());
  for (auto path = bundles.begin(); !has_system_bundle_ && path != bundles.end(); ++path) {
    const auto pem = read_file(AT_FDCWD, *path);
    if (!pem && is_shortage(pem.error().code)) return pem.error();
    if (pem) add_certificates(trusted_, *pem);
    has_system_bundle_ = !trusted_.empty();
  }
  add_certificates(trusted_, callers_pem_);
  own_key_.reset(EVP_EC_gen("P-256"));
  key_of_hosts_.reset(EVP_EC_gen("P-256"));
  TlsContext context(SSL_CTX_new(TLS_server_method()));
  RF_CHECK(in_openssl(own_key_ && key_of_hosts_ && context));
  own_certificate_ = RF_TRY(certify(own_key_.get(), "Ringfence proxy CA", 3650,
                                    {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                     {NID_key_usage, "critical,keyCertSign"},
                                     {NID_subject_key_identifier, "hash"}},
                                    nullptr, own_key_.get()));
  SSL_CTX_set_alpn_select_cb(context.get(), choose_http1, nullptr);
  // Disable session resumption, so that no TLS state passes from one job to another.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(context.get(), 0);
  for_jobs_ = std::move(context);
  return Ok{};
}

Fallible<> Authority::prepare_for_servers() {
  if (for_servers_) return Ok{};
  RF_CHECK(prepare());
  TlsContext context(SSL_CTX_new(TLS_client_method()));
  RF_CHECK(in_openssl(context && SSL_CTX_set_default_verify_dir(context.get()) == 1));
  for (const std::string& bytes : trusted_) {
    const auto* start = reinterpret_cast<const unsigned char*>(bytes.data());
    const Certificate certificate(d2i_X509(nullptr, &start, static_cast<long>(bytes.size())));
    if (certificate) X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), certificate.get());
  }
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // As in curl, a trusted intermediate CA suffices without its root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  for_servers_ = std::move(context);
  return Ok{};
}

Fallible<std::vector<int>> Authority::files_for_jobs() {
  const std::scoped_lock lock(mutex_);
  RF_CHECK(prepare());
  if (files_.empty()) {
    CertificateSet all = trusted_;
    all.insert(as_der(own_certificate_.get()));
    Fd pem = RF_TRY(memory_file(as_pem(all)));
    Fd key_store = RF_TRY(memory_file(as_java_key_store(all)));
    files_.push_back(std::move(pem));
    files_.push_back(std::move(key_store));
  }
  return std::vector{files_[0].get(), files_[1].get()};
}

Fallible<TlsSession> Authority::session_as(const Destination& destination) {
  const std::scoped_lock lock(mutex_);
  RF_CHECK(prepare());
  const std::string names = !destination.name.empty() ? "DNS:" + destination.name
                            : destination.address.is_localhost()
                                ? "DNS:localhost,IP:127.0.0.1,IP:::1"
                                : "IP:" + destination.address.text();
  const Certificate certificate = RF_TRY(certify(key_of_hosts_.get(), "Ringfence proxy", 30,
                                                 {{NID_subject_alt_name, names},
                                                  {NID_basic_constraints, "critical,CA:FALSE"},
                                                  {NID_ext_key_usage, "serverAuth"},
                                                  {NID_authority_key_identifier, "keyid"}},
                                                 own_certificate_.get(), own_key_.get()));
  TlsSession session(SSL_new(for_jobs_.get()));
  RF_CHECK(in_openssl(session && SSL_use_certificate(session.get(), certificate.get()) == 1 &&
                      SSL_use_PrivateKey(session.get(), key_of_hosts_.get()) == 1));
  SSL_set_accept_state(session.get());
  return session;
}

Fallible<TlsSession> Authority::session_to(const Destination& destination) {
  const std::scoped_lock lock(mutex_);
  RF_CHECK(prepare_for_servers());
  TlsSession session(SSL_new(for_servers_.get()));
  const std::string host = destination.host();
  RF_CHECK(in_openssl(session != nullptr));
  X509_VERIFY_PARAM* expected = SSL_get0_param(session.get());
  if (IpAddress::parse(host)) {
    RF_CHECK(in_openssl(X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) == 1));
  } else {
    RF_CHECK(in_openssl(X509_VERIFY_PARAM_set1_host(expected, host.c_str(), host.size()) == 1));
    SSL_set_tlsext_host_name(session.get(), host.c_str());
  }
  SSL_set_connect_state(session.get());
  return session;
}

std::string Authority::cure_for_distrust() {
  const std::scoped_lock lock(mutex_);
  return has_system_bundle_ ? "; SSL_CERT_FILE can name its CA"
                            : "; this host has no bundle of CAs in any usual place, so name one in "
                              "SSL_CERT_FILE";
}

std::string tls_failure(SSL* session) {
  if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK)
    return X509_verify_cert_error_string(verdict);
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "the connection ended";
}

}  // namespace ringfence
