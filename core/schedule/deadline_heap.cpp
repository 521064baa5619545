#include "core/schedule/deadline_heap.hpp"

namespace ringfence {

void DeadlineHeap::set(std::uint64_t owner, Instant when) {
  const auto [place, added] = places_.try_emplace(owner, heap_.size());
  if (added) heap_.emplace_back();
  sift(place->second, {when, owner});
}

void DeadlineHeap::erase(std::uint64_t owner) {
  const auto place = places_.find(owner);
  if (place == places_.end()) return;
  const std::size_t index = place->second;
  places_.erase(place);
  const Entry last = heap_.back();
  heap_.pop_back();
  if (index < heap_.size()) sift(index, last);
}

std::optional<Instant> DeadlineHeap::earliest() const {
  if (heap_.empty()) return std::nullopt;
  return heap_.front().when;
}

std::optional<std::uint64_t> DeadlineHeap::pop_due(Instant now) {
  if (heap_.empty() || heap_.front().when > now) return std::nullopt;
  const std::uint64_t owner = heap_.front().owner;
  erase(owner);
  return owner;
}

void DeadlineHeap::postpone_all(std::chrono::nanoseconds delay) {
  for (Entry& entry : heap_) entry.when += delay;
}

/// Moves the hole at `index` up or down to where `entry` belongs, and fills it.
void DeadlineHeap::sift(std::size_t index, Entry entry) {
  const auto fill_from = [&](std::size_t source) {
    heap_[index] = heap_[source];
    places_[heap_[index].owner] = index;
    index = source;
  };
  while (index > 0 && entry.when < heap_[(index - 1) / 2].when) fill_from((index - 1) / 2);
  for (std::size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].when < heap_[child].when) ++child;
    if (entry.when <= heap_[child].when) break;
    fill_from(child);
  }
  heap_[index] = entry;
  places_[entry.owner] = index;
}

}  // namespace ringfence
