#pragma once

#include <string>
#include <string_view>

#include "ringfence/result.hpp"

namespace ringfence {

/// Replaces a file whole, so that a failure leaves the old one.
Status save_file(const std::string& path, std::string_view content);
/// Fails now if `save_file` would have nowhere to write later.
Status check_can_save(const std::string& path);

}  // namespace ringfence
