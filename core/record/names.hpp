#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "ringfence/supervisor.hpp"

namespace ringfence {

// In the order of their enumerations.
inline constexpr std::array<std::string_view, 8> kOutcomeNames{
    "exited",         "signaled",     "timed_out", "cancelled",
    "limit_exceeded", "start_failed", "lost",      "output_failed"};
inline constexpr std::array<std::string_view, 5> kLimitNames{"memory", "cpu_time", "pids",
                                                             "file_size", "output_max"};
inline constexpr std::array<std::string_view, 4> kJailNames{"auto", "namespace", "landlock",
                                                            "none"};
inline constexpr std::array<std::string_view, 4> kMountAccessNames{"read", "write", "overlay",
                                                                   "scratch"};
inline constexpr std::array<std::string_view, 3> kBackendNames{"auto", "io_uring", "epoll"};

constexpr const auto& names_of(Outcome /*any*/) { return kOutcomeNames; }
constexpr const auto& names_of(Limit /*any*/) { return kLimitNames; }
constexpr const auto& names_of(Jail /*any*/) { return kJailNames; }
constexpr const auto& names_of(MountAccess /*any*/) { return kMountAccessNames; }
constexpr const auto& names_of(Backend /*any*/) { return kBackendNames; }

template <class Enum>
std::optional<Enum> from_name(std::optional<std::string_view> name) {
  const auto& names = names_of(Enum{});
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

/// Such as "ENOENT". Empty for 0 and for unknown codes.
std::optional<std::string_view> errno_name(int code);
int errno_code(std::string_view name);

}  // namespace ringfence
