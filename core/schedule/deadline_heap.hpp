#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/support/instant.hpp"

namespace ringfence {

/// A min-heap with at most one deadline per owner. Erasing an entry removes it at once, so memory
/// use depends on the live jobs and not on all the jobs that ever ran.
class DeadlineHeap {
 public:
  void set(std::uint64_t owner, Instant when);
  void erase(std::uint64_t owner);
  std::optional<Instant> earliest() const;
  /// Removes one deadline that is due, and returns its owner.
  std::optional<std::uint64_t> pop_due(Instant now);
  void postpone_all(std::chrono::nanoseconds delay);

 private:
  struct Entry {
    Instant when;
    std::uint64_t owner;
  };
  void sift(std::size_t index, Entry entry);

  std::vector<Entry> heap_;
  std::unordered_map<std::uint64_t, std::size_t> places_;
};

}  // namespace ringfence
