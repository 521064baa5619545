// What one job may reach, as pure decisions.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "core/egress/rule.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// By these, programs are told of a file of certificates to trust.
inline constexpr auto kTrustVariables = std::to_array<std::string_view>(
    {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE",
     "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE"});

/// Each takes a listening socket in the job's network.
inline constexpr std::size_t kMostRulePorts = 32;

struct Ruling {
  bool allowed = false;
  std::string rule;    ///< The one that decided, if any did.
  std::string reason;  ///< For a refusal.
  std::string cure;    ///< The option that would allow it, if any would.
};

class EgressPolicy {
 public:
  /// From its `allow`, `deny` and `allow_private`.
  static Result<EgressPolicy> of(const Job& job);

  /// Those on which anything is allowed.
  std::set<std::uint16_t> ports() const;
  bool may_open_tls() const;
  /// Whether an `allow` rule has this very name.
  bool spells_out(std::string_view name) const;

  /// It is allowed if any request on it could be.
  Ruling judge_connection(const Destination& destination) const;
  /// Whether that depends on the method or the path, so that only HTTP can be let through.
  bool inspects(const Destination& destination) const {
    return inspecting_rule(destination) != nullptr;
  }
  /// The first that makes it so.
  const EgressRule* inspecting_rule(const Destination& destination) const;
  Ruling judge_request(const Destination& destination, std::string_view method,
                       const UrlPath& path) const;
  /// The refusal, if an allowed destination may not be dialled at this address.
  std::optional<Ruling> guard(const Destination& destination, const IpAddress& address,
                              std::span<const IpAddress> own_addresses) const;

 private:
  std::vector<EgressRule> allow_;
  std::vector<EgressRule> deny_;
  std::vector<AddressBlock> private_;
};

}  // namespace ringfence
