// How large and how long a job may be. docs/bounds.md states these.
#pragma once

#include <cstddef>

#include "ringfence/job.hpp"

namespace ringfence {

/// Far beyond real use, and small enough that sums with a clock cannot overflow.
inline constexpr Duration kLongestDuration{1'000'000'000'000'000'000};
/// Words, paths and variables together. With the usual stack limit, Linux runs no more words.
inline constexpr std::size_t kMostJobEntries = 250'000;
inline constexpr std::size_t kMostJobBytes = 1U << 30U;
inline constexpr std::size_t kMostDescriptors = 32;
/// Input that waits for one job; and for all the jobs of a client.
inline constexpr std::size_t kMostInputOfJob = 16U << 20U;
inline constexpr std::size_t kMostInputOfClient = 256U << 20U;
/// Of `produce`, and of `collect`. It keeps their sizes within one frame.
inline constexpr std::size_t kMostOutputs = 10'000;
/// Of all a job's collected files together.
inline constexpr std::uint64_t kMostCollectedBytes = 256U << 20U;

Status check_bounds(const Job& job);
/// A program may well write `Duration::max()` for "no limit".
void clamp_durations(Job& job);

}  // namespace ringfence
