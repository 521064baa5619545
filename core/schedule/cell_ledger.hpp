#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "core/schedule/demand.hpp"
#include "core/support/instant.hpp"

namespace ringfence {

/// The scheduler's account of the cells. Each is coming, then idle and busy in turns, then ending.
class CellLedger {
 public:
  struct Idle {
    CellId cell = 0;
    Instant since{};
  };

  /// A cell that is yet to be built.
  CellId add(const CellSpec& spec);
  void make_idle(CellId cell, Instant now);
  /// Makes the idle cell of this spec that worked last busy, since its caches are the warmest.
  std::optional<CellId> take_idle(const CellSpec& spec);
  /// From any phase.
  void make_ending(CellId cell);
  void forget(CellId cell);

  bool contains(CellId cell) const { return cells_.contains(cell); }
  /// How many jobs it has been given.
  std::uint64_t jobs_given(CellId cell) const { return cells_.at(cell).jobs_given; }
  const CellSpec& spec_of(CellId cell) const { return cells_.at(cell).group->first; }
  std::optional<Idle> longest_idle() const;
  std::size_t coming(const CellSpec& spec) const;
  std::size_t coming() const { return coming_; }
  std::size_t ending() const { return ending_; }
  /// All that hold descriptors and namespaces, as those that are ending still do.
  std::size_t size() const { return cells_.size(); }
  std::size_t usable() const { return size() - ending(); }

 private:
  enum class Phase : std::uint8_t { coming, idle, busy, ending };
  struct Group {
    std::deque<Idle> idle;  // The longest idle first.
    std::size_t coming = 0;
    std::size_t cells = 0;
  };
  using Groups = std::unordered_map<CellSpec, Group>;
  struct Entry {
    Groups::value_type* group = nullptr;
    Phase phase = Phase::coming;
    std::uint64_t jobs_given = 0;
  };

  void enter(CellId cell, Phase phase);

  Groups groups_;
  std::unordered_map<CellId, Entry> cells_;
  CellId last_cell_ = 0;
  std::size_t coming_ = 0;
  std::size_t ending_ = 0;
};

}  // namespace ringfence
