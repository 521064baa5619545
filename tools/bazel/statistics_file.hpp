#pragma once

#include <string>
#include <string_view>

#include "ringfence/result.hpp"

namespace ringfence {

/// `figures` is the text of a `usage` line from the server.
Status write_statistics(const std::string& path, std::string_view figures);

}  // namespace ringfence
