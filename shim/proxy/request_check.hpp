#pragma once

#include <optional>

#include "shim/proxy/audit_log.hpp"
#include "shim/proxy/http_reader.hpp"

namespace ringfence {

/// How one connection's requests are treated.
struct RequestTerms {
  const EgressPolicy& policy;
  Destination destination;
  /// Set if they go to a company's proxy as they are: its header lines.
  std::optional<std::string> for_upstream;

  /// For a fault that no rule would cure.
  Decision refusal(std::string reason) const;
  /// `claimed` is a TLS server name or the host in a Host header, as `what` says.
  std::optional<Decision> check_name(std::string_view what, std::string_view claimed) const;
};

struct CheckedRequest {
  Decision decision;
  int status = 403;  ///< For a refusal.
  std::string head;  ///< To send on, in the one spelling that was judged.
  bool asks_upgrade = false;
};

CheckedRequest check_request(const RequestTerms& terms, const HttpHead& head);

}  // namespace ringfence
