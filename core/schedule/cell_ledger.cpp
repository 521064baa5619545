#include "core/schedule/cell_ledger.hpp"

#include <algorithm>
#include <cassert>

namespace ringfence {

CellId CellLedger::add(const CellSpec& spec) {
  Groups::value_type& group = *groups_.try_emplace(spec).first;
  ++group.second.cells;
  ++group.second.coming;
  ++coming_;
  cells_.emplace(++last_cell_, Entry{&group, Phase::coming});
  return last_cell_;
}

void CellLedger::enter(CellId cell, Phase phase) {
  Entry& entry = cells_.at(cell);
  Group& group = entry.group->second;
  assert(entry.phase != phase && entry.phase != Phase::ending);
  if (entry.phase == Phase::coming) {
    --group.coming;
    --coming_;
  } else if (entry.phase == Phase::idle) {
    // It is nearly always at one of the ends.
    const bool is_last = group.idle.back().cell == cell;
    group.idle.erase(is_last ? group.idle.end() - 1
                             : std::ranges::find(group.idle, cell, &Idle::cell));
  }
  if (phase == Phase::busy) ++entry.jobs_given;
  if (phase == Phase::ending) ++ending_;
  entry.phase = phase;
}

void CellLedger::make_idle(CellId cell, Instant now) {
  enter(cell, Phase::idle);
  cells_.at(cell).group->second.idle.push_back({cell, now});
}

std::optional<CellId> CellLedger::take_idle(const CellSpec& spec) {
  const auto group = groups_.find(spec);
  if (group == groups_.end() || group->second.idle.empty()) return std::nullopt;
  const CellId cell = group->second.idle.back().cell;
  enter(cell, Phase::busy);
  return cell;
}

void CellLedger::make_ending(CellId cell) {
  if (cells_.at(cell).phase != Phase::ending) enter(cell, Phase::ending);
}

void CellLedger::forget(CellId cell) {
  const Entry entry = cells_.at(cell);
  assert(entry.phase == Phase::ending);
  cells_.erase(cell);
  --ending_;
  if (--entry.group->second.cells == 0) groups_.erase(groups_.find(entry.group->first));
}

std::optional<CellLedger::Idle> CellLedger::longest_idle() const {
  std::optional<Idle> longest;
  for (const auto& [spec, group] : groups_) {
    if (!group.idle.empty() && (!longest || group.idle.front().since < longest->since)) {
      longest = group.idle.front();
    }
  }
  return longest;
}

std::size_t CellLedger::coming(const CellSpec& spec) const {
  const auto group = groups_.find(spec);
  return group == groups_.end() ? 0 : group->second.coming;
}

}  // namespace ringfence
