#pragma once

#include <string>

#include "core/egress/policy.hpp"

namespace ringfence {

/// One line of the audit log.
struct Decision {
  std::string host;
  std::uint16_t port = 0;
  Ruling ruling;
  std::string method;  ///< With `path`, where they are known.
  std::string path;
};

}  // namespace ringfence
