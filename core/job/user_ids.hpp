#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/support/text.hpp"

namespace ringfence {

struct UserIds {
  std::uint32_t user = 0;
  std::uint32_t group = 0;

  /// From UID:GID, or from a UID that is then the GID too.
  static std::optional<UserIds> parse(std::string_view text) {
    const std::size_t colon = text.find(':');
    const auto user = to_number<std::uint32_t>(text.substr(0, colon));
    const auto group =
        colon == std::string_view::npos ? user : to_number<std::uint32_t>(text.substr(colon + 1));
    // The last id means "none" to the kernel.
    if (!user || !group || *user == UINT32_MAX || *group == UINT32_MAX) return std::nullopt;
    return UserIds{*user, *group};
  }
  bool operator==(const UserIds&) const = default;
};

}  // namespace ringfence
