#include "core/schedule/admission.hpp"

#include <algorithm>

namespace ringfence {

using namespace std::chrono_literals;

// The kernel frees namespaces in the background, so even an idle supervisor can be short for a
// time.
constexpr std::chrono::nanoseconds kPatience = 10s;
constexpr std::chrono::nanoseconds kRetryWhenStarved = 20ms;
constexpr std::chrono::nanoseconds kGrowthInterval = 1s;

std::size_t Admission::allowed(Instant now) {
  if (allowed_ < most_ && now >= grows_at_) {
    allowed_ = std::min(most_, allowed_ + allowed_ / 4 + 1);
    grows_at_ = now + kGrowthInterval;
  }
  return allowed_;
}

std::optional<Instant> Admission::next_change() const {
  if (allowed_ == most_) return std::nullopt;
  return grows_at_;
}

bool Admission::note_shortage(std::size_t running, Instant now) {
  if (running > 0) {
    // Stay below the limit that was hit: the jobs need processes and descriptors of their own.
    allowed_ =
        std::clamp<std::size_t>(running - running / 4, 1, std::max<std::size_t>(allowed_, 1));
    grows_at_ = now + kGrowthInterval;
    return true;
  }
  if (!starved_since_) starved_since_ = now;
  const bool hopeful = now - *starved_since_ < kPatience;
  allowed_ = hopeful ? 0 : 1;
  grows_at_ = now + kRetryWhenStarved;
  return hopeful;
}

}  // namespace ringfence
