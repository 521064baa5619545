// core/egress decides what a job may reach on the network. It parses the job's `allow` and `deny`
// rules (rule.hpp), and judges each connection, HTTP request and resolved address against them. It
// does no I/O: the proxy in shim/proxy asks `EgressPolicy` and enforces the answers. address.hpp
// and url_path.hpp normalise addresses and paths, so that no other spelling gets past a rule.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "core/egress/rule.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// The environment variables that point programs to a file of trusted certificates.
inline constexpr auto kTrustVariables = std::to_array<std::string_view>(
    {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE",
     "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE"});

/// Where the distributions keep the system's trusted certificates, in one file.
inline constexpr auto kSystemBundles = std::to_array<const char*>(
    {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
     "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"});

/// The most ports that `allow` may name. Each needs a listening socket in the job's network.
inline constexpr std::size_t kMostRulePorts = 1024;

struct Ruling {
  bool allowed = false;
  std::string rule;    ///< The rule that decided, if any did.
  std::string reason;  ///< Why the connection or request was refused.
  std::string cure;    ///< The option that would allow it, if any would.
};

class EgressPolicy {
 public:
  /// Parses the job's `allow`, `deny` and `allow_private`.
  static Result<EgressPolicy> of(const Job& job);

  /// The ports on which any rule allows something.
  std::set<std::uint16_t> ports() const;
  bool may_open_tls() const;
  /// Whether an `allow` rule has exactly this name, and not just a wildcard that matches it.
  bool names_exactly(std::string_view name) const;

  /// A connection is allowed if any request on it could be.
  Ruling judge_connection(const Destination& destination) const;
  /// Whether the decision depends on the method or the path, so that only HTTP can be let through.
  bool inspects(const Destination& destination) const {
    return inspecting_rule(destination) != nullptr;
  }
  /// The first rule that makes `inspects` true, or null.
  const EgressRule* inspecting_rule(const Destination& destination) const;
  bool looks_at_paths(const Destination& destination) const;
  Ruling judge_request(const Destination& destination, std::string_view method,
                       const UrlPath& path) const;
  /// Returns a refusal if an allowed destination resolved to a denied, private or local `address`.
  std::optional<Ruling> guard(const Destination& destination, const IpAddress& address,
                              std::span<const IpAddress> own_addresses) const;

 private:
  std::vector<EgressRule> allow_;
  std::vector<EgressRule> deny_;
  std::vector<AddressBlock> private_;
};

}  // namespace ringfence
