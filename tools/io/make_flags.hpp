#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/support/text.hpp"

namespace ringfence {

/// What MAKEFLAGS says about make's jobserver, which is a named pipe or an inherited pipe.
struct MakeFlags {
  explicit MakeFlags(std::string_view text) {
    for (const std::string_view flag : split(text, ' ')) {
      if (flag == "--") break;
      if (flag.starts_with("-j")) slots = to_number<std::size_t>(flag.substr(2));
      if (!flag.starts_with("--jobserver-auth=") && !flag.starts_with("--jobserver-fds=")) continue;
      const std::string_view authority = flag.substr(flag.find('=') + 1);
      const bool is_named = authority.starts_with("fifo:");
      fifo = is_named ? authority.substr(5) : "";
      ends.clear();
      for (const std::string_view end : split(is_named ? "" : authority, ','))
        ends.push_back(to_number<int>(end).value_or(-1));
      if (ends.size() != 2) ends.clear();
    }
  }

  std::optional<std::size_t> slots;
  std::string fifo;
  /// The inherited pipe's two descriptors. Make closes them unless the recipe is a recursive make.
  std::vector<int> ends;
};

}  // namespace ringfence
