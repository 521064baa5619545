#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ringfence/result.hpp"

namespace ringfence {

/// A company's HTTP proxy.
struct UpstreamProxy {
  /// [http://][USER:PASSWORD@]HOST[:PORT]. No error repeats the text, for the password's sake.
  static Result<UpstreamProxy> parse(std::string_view url);

  std::string host;
  std::uint16_t port = 80;
  std::string authorization;  ///< A whole header line, or nothing.
};

}  // namespace ringfence
