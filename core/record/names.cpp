#include "core/record/names.hpp"

#include <cstring>

#include "ringfence/supervisor.hpp"

namespace ringfence {

std::string_view to_string(Outcome outcome) {
  return kOutcomeNames.at(static_cast<std::size_t>(outcome));
}
std::string_view to_string(Limit limit) { return kLimitNames.at(static_cast<std::size_t>(limit)); }
std::string_view to_string(Jail jail) { return kJailNames.at(static_cast<std::size_t>(jail)); }
std::string_view to_string(Backend backend) {
  return kBackendNames.at(static_cast<std::size_t>(backend));
}

std::optional<std::string_view> errno_name(int code) {
  const char* name = code > 0 ? strerrorname_np(code) : nullptr;
  if (name == nullptr) return std::nullopt;
  return name;
}

int errno_code(std::string_view name) {
  constexpr int kHighest = 255;
  for (int code = 1; code <= kHighest; ++code) {
    if (errno_name(code) == name) return code;
  }
  return 0;
}

std::string_view version() { return RINGFENCE_VERSION; }

}  // namespace ringfence
