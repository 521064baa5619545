#pragma once

#include <optional>

#include "shim/proxy/audit_log.hpp"
#include "shim/proxy/http_reader.hpp"

namespace ringfence {

/// How one connection's requests are treated.
struct RequestTerms {
  const EgressPolicy& policy;
  Destination destination;
  /// The header lines to add, if requests go to an upstream proxy without a tunnel.
  std::optional<std::string> for_upstream;

  /// A refusal that no `allow` rule would cure.
  Decision refusal(std::string reason) const;
  /// Refuses a TLS server name or Host header (`what` says which) that names another destination.
  /// Otherwise `destination` is certain from here on.
  std::optional<Decision> take_name(std::string_view what, std::string_view claimed);
};

struct CheckedRequest {
  Decision decision;
  int status = 403;  ///< The HTTP status to answer with, if the request is refused.
  std::string head;  ///< The head to forward, rewritten in exactly the form that was checked.
  bool asks_upgrade = false;
};

CheckedRequest check_request(RequestTerms terms, const HttpHead& head);

}  // namespace ringfence
