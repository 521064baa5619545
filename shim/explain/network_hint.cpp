#include "shim/explain/network_hint.hpp"

namespace ringfence {

std::string network_hint(const ProxyAnswer& traffic, bool is_explained) {
  if (traffic.denied.empty() || (is_explained && traffic.denied[0].cure)) return traffic.mishap;
  const Denial& first = traffic.denied[0];
  std::string hint = "the job was refused " + first.target + ": " + traffic.first_reason;
  if (first.cure) hint += "; to allow it, add: " + *first.cure;
  if (traffic.denied.size() > 1 && !is_explained)
    hint += " (--explain lists all " + std::to_string(traffic.denied.size()) + ')';
  return traffic.mishap.empty() ? hint : traffic.mishap + ". Also, " + hint;
}

}  // namespace ringfence
