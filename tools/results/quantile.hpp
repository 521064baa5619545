#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace ringfence {

/// Interpolates linearly between the two nearest ranks. `sorted` must not be empty.
inline double quantile(std::span<const double> sorted, double part) {
  const double rank = part * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   rank - std::floor(rank));
}

}  // namespace ringfence
