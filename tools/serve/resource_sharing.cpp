#include "tools/serve/resource_sharing.hpp"

#include <algorithm>

namespace ringfence {
namespace {

/// For the reservations of different jobs, whose memory adds up.
Reservation sum_of(Reservation one, const Reservation& other) {
  for (const auto& [name, items] : other.items) one.items[name].insert(items.begin(), items.end());
  one.cpus.insert(other.cpus.begin(), other.cpus.end());
  one.memory += std::min(other.memory, UINT64_MAX - one.memory);
  return one;
}

/// For two bounds on what the same jobs hold.
Reservation union_of(const Reservation& one, const Reservation& other) {
  Reservation both = sum_of(one, other);
  both.memory = std::max(one.memory, other.memory);
  return both;
}

Reservation rest_of(const Reservation& all, const Reservation& taken) {
  Reservation rest{.memory = all.memory - std::min(all.memory, taken.memory)};
  for (const auto& [name, items] : all.items) {
    const auto named = taken.items.find(name);
    for (const std::string& item : items) {
      if (named == taken.items.end() || !named->second.contains(item))
        rest.items[name].insert(item);
    }
  }
  std::ranges::set_difference(all.cpus, taken.cpus, std::inserter(rest.cpus, rest.cpus.end()));
  return rest;
}

}  // namespace

ResourceSharing::ResourceSharing(const Stats& stats)
    : all_{{}, {stats.free_cpus.begin(), stats.free_cpus.end()}, stats.free_memory.value_or(0)} {
  for (const auto& [name, items] : stats.free) all_.items[name] = {items.begin(), items.end()};
}

const Reservation& ResourceSharing::claim(const Reservation& wanted) {
  Reservation claim = sum_of(earlier_, wanted);
  if (claim_number_ > 0 && claim == claim_) return claim_;
  ++claim_number_;
  claim_ = std::move(claim);
  later_ = union_of(later_, rest_of(all_, claim_));
  return claim_;
}

void ResourceSharing::confirm(std::uint64_t claim_number, const Reservation& held) {
  if (claim_number == claim_number_) later_ = union_of(held, rest_of(all_, claim_));
}

Reservation ResourceSharing::held_with(const Reservation& held) const {
  return sum_of(held, later_);
}

Reservation ResourceSharing::unavailable() const { return sum_of(earlier_, later_); }

}  // namespace ringfence
