#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/egress/rule.hpp"

namespace ringfence {

/// One job's DNS server. It makes no real query: each name gets its own made-up address, so the
/// address that the job connects to tells the proxy which name was meant.
class NameTable {
 public:
  /// The reply packet, or nothing if `query` is not a valid DNS query.
  std::optional<std::string> answer(std::string_view query);
  Destination destination_at(const IpAddress& address, std::uint16_t port) const;

 private:
  /// Empty once the job has asked for too many names.
  std::optional<IpAddress> address_for(const std::string& name);

  std::map<std::string, IpAddress> addresses_;
  std::map<IpAddress, std::string> names_;
};

}  // namespace ringfence
