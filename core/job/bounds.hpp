// Limits on the size and the duration of a job. docs/bounds.md lists them.
#pragma once

#include <cstddef>

#include "ringfence/job.hpp"

namespace ringfence {

/// Far beyond real use, and small enough that sums with a clock cannot overflow.
inline constexpr Duration kLongestDuration{1'000'000'000'000'000'000};
/// Arguments, paths and variables together. With the usual stack limit, exec takes no more.
inline constexpr std::size_t kMostJobEntries = 250'000;
inline constexpr std::size_t kMostJobBytes = 1U << 30U;
inline constexpr std::size_t kMostDescriptors = 32;
/// The most stdin that is buffered for one job, and for all the jobs of a client.
inline constexpr std::size_t kMostInputOfJob = 16U << 20U;
inline constexpr std::size_t kMostInputOfClient = 256U << 20U;
/// The most paths in `produce`, and in `collect`. A report of their sizes then fits in one frame.
inline constexpr std::size_t kMostOutputs = 10'000;
/// The most bytes kept of all a job's collected files together.
inline constexpr std::uint64_t kMostCollectedBytes = 256U << 20U;

Status check_bounds(const Job& job);
/// Caps times at `kLongestDuration`, since a program may write `Duration::max()` for "no limit".
void clamp_durations(Job& job);

}  // namespace ringfence
