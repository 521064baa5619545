// How a job ended, as a reader would sort it.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "ringfence/record.hpp"

namespace ringfence {

enum class EndKind : std::uint8_t { succeeded, timeout, limit, failed, crashed, error, cancelled };
inline constexpr std::array<std::string_view, 7> kEndKindNames{
    "succeeded", "timeout", "limit", "failed", "crashed", "error", "cancelled"};

EndKind kind_of(const Record& job);
inline std::string_view name_of(EndKind kind) {
  return kEndKindNames.at(static_cast<std::size_t>(kind));
}
inline bool is_at_a_limit(EndKind kind) {
  return kind == EndKind::timeout || kind == EndKind::limit;
}
/// A word or two, such as "ok", "memory", "exit 3" or "SIGSEGV".
std::string result_of(const Record& job);
std::optional<double> cpu_seconds_of(const Record& job);

}  // namespace ringfence
