#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/egress/rule.hpp"

namespace ringfence {

/// One job's DNS. It asks nobody: each name gets an address of its own, by which a connection tells
/// where it is meant to go.
class NameTable {
 public:
  /// Empty if this is no query.
  std::optional<std::string> answer(std::string_view query);
  Destination destination_at(const IpAddress& address, std::uint16_t port) const;

 private:
  /// Empty once the job has asked for too many.
  std::optional<IpAddress> address_for(const std::string& name);

  std::map<std::string, IpAddress> addresses_;
  std::map<IpAddress, std::string> names_;
};

}  // namespace ringfence
