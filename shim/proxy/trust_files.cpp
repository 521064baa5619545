#include "shim/proxy/trust_files.hpp"

#include <openssl/pem.h>
#include <openssl/sha.h>

#include <array>
#include <cstdint>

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
    add_number(store, 0, 8);  // When it was added.
    add_sized(store, "X.509", 2);
    add_sized(store, each, 4);
  }
  // The format ends in a hash of the password in UTF-16, a fixed phrase, and all before.
  std::string hashed;
  for (const char letter : std::string_view("changeit")) hashed += {'\0', letter};
  hashed += "Mighty Aphrodite" + store;
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(as_bytes(hashed), hashed.size(), hash.data());
  return store.append(hash.begin(), hash.end());
}

}  // namespace ringfence
