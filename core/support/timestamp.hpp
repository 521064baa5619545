#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace ringfence {

using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

/// RFC 3339 in UTC, to the microsecond.
std::string format_timestamp(Timestamp time);
std::optional<Timestamp> parse_timestamp(std::string_view text);

}  // namespace ringfence
