// The system calls that name paths, and what each wishes for.
#pragma once

#include <cstdint>
#include <span>
#include "shim/explain/wish.hpp"

namespace ringfence {

/// One path of one call. A call with two has two rows.
struct PathCall {
  /// How a further argument bears on the wish.
  enum class Detail : std::uint8_t { none, no_follow, open_flags, open_how, access_mode, at_flags };
  static constexpr int kFromDirectory = -1;

  long number{};
  int folder_argument{};
  std::size_t path_argument{};
  Want want{};
  Detail detail = Detail::none;
  std::size_t detail_argument = 0;

  /// `value` is that argument; for `open_how`, the flags that it points to.
  Wish wish_with(std::uint64_t value) const;
};

std::span<const PathCall> path_calls();

}  // namespace ringfence
