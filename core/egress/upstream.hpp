#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ringfence/result.hpp"

namespace ringfence {

/// An HTTP proxy, such as a company's, through which our own proxy connects.
struct UpstreamProxy {
  /// Parses [http://][USER:PASSWORD@]HOST[:PORT]. Errors omit the URL, as it may hold a password.
  static Result<UpstreamProxy> parse(std::string_view url);

  std::string host;
  std::uint16_t port = 80;
  std::string authorization;  ///< A whole header line, or nothing.
};

}  // namespace ringfence
