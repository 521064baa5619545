#pragma once

#include <array>
#include <string_view>

namespace ringfence {

/// By these, programs are told of a file of certificates to trust.
inline constexpr auto kTrustVariables = std::to_array<std::string_view>(
    {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE",
     "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE"});

}  // namespace ringfence
