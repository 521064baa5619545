// The system calls that name paths, and what each accesses for.
#pragma once

#include <cstdint>
#include <span>
#include "shim/explain/path_access.hpp"

namespace ringfence {

/// One path of one call. A call with two has two rows.
struct PathCall {
  /// How a further argument bears on the access.
  enum class Detail : std::uint8_t { none, no_follow, open_flags, open_how, access_mode, at_flags };
  static constexpr int kFromDirectory = -1;

  long number{};
  int directory_argument{};
  std::size_t path_argument{};
  AccessKind kind{};
  Detail detail = Detail::none;
  std::size_t detail_argument = 0;

  /// `value` is that argument; for `open_how`, the flags that it points to.
  PathAccess access_with(std::uint64_t value) const;
};

std::span<const PathCall> path_calls();

}  // namespace ringfence
