#include "core/schedule/sandbox_ledger.hpp"

#include <algorithm>
#include <cassert>

namespace ringfence {

SandboxId SandboxLedger::add(const SandboxSpec& spec) {
  Groups::value_type& group = *groups_.try_emplace(spec).first;
  ++group.second.sandboxes;
  ++group.second.building;
  ++building_;
  sandboxes_.emplace(++last_sandbox_, Entry{&group, Phase::building});
  return last_sandbox_;
}

void SandboxLedger::enter(SandboxId sandbox, Phase phase) {
  Entry& entry = sandboxes_.at(sandbox);
  Group& group = entry.group->second;
  assert(entry.phase != phase && entry.phase != Phase::ending);
  if (entry.phase == Phase::building) {
    --group.building;
    --building_;
  } else if (entry.phase == Phase::idle) {
    // The sandbox is nearly always the first or the last in the list.
    const bool is_last = group.idle.back().sandbox == sandbox;
    group.idle.erase(is_last ? group.idle.end() - 1
                             : std::ranges::find(group.idle, sandbox, &Idle::sandbox));
  }
  if (phase == Phase::busy) ++entry.jobs_given;
  if (phase == Phase::ending) ++ending_;
  entry.phase = phase;
}

void SandboxLedger::make_idle(SandboxId sandbox, Instant now) {
  enter(sandbox, Phase::idle);
  sandboxes_.at(sandbox).group->second.idle.push_back({sandbox, now});
}

std::optional<SandboxId> SandboxLedger::take_idle(const SandboxSpec& spec) {
  const auto group = groups_.find(spec);
  if (group == groups_.end() || group->second.idle.empty()) return std::nullopt;
  const SandboxId sandbox = group->second.idle.back().sandbox;
  enter(sandbox, Phase::busy);
  return sandbox;
}

void SandboxLedger::make_ending(SandboxId sandbox) {
  if (sandboxes_.at(sandbox).phase != Phase::ending) enter(sandbox, Phase::ending);
}

void SandboxLedger::forget(SandboxId sandbox) {
  const Entry entry = sandboxes_.at(sandbox);
  assert(entry.phase == Phase::ending);
  sandboxes_.erase(sandbox);
  --ending_;
  if (--entry.group->second.sandboxes == 0) groups_.erase(groups_.find(entry.group->first));
}

std::optional<SandboxLedger::Idle> SandboxLedger::longest_idle() const {
  std::optional<Idle> longest;
  for (const auto& [spec, group] : groups_) {
    if (!group.idle.empty() && (!longest || group.idle.front().since < longest->since)) {
      longest = group.idle.front();
    }
  }
  return longest;
}

std::size_t SandboxLedger::building(const SandboxSpec& spec) const {
  const auto group = groups_.find(spec);
  return group == groups_.end() ? 0 : group->second.building;
}

using namespace std::chrono_literals;

// The kernel frees namespaces in the background, so a shortage can outlast all our sandboxes.
constexpr std::chrono::nanoseconds kLongestStarvation = 10s;
constexpr std::chrono::nanoseconds kRetryWhenStarved = 20ms;
constexpr std::chrono::nanoseconds kGrowthInterval = 1s;

std::size_t SandboxLimit::allowed(Instant now) {
  if (allowed_ < most_ && now >= grows_at_) {
    allowed_ = std::min(most_, allowed_ + allowed_ / 4 + 1);
    grows_at_ = now + kGrowthInterval;
  }
  return allowed_;
}

std::optional<Instant> SandboxLimit::next_change() const {
  if (allowed_ == most_) return std::nullopt;
  return grows_at_;
}

bool SandboxLimit::note_shortage(std::size_t running, Instant now) {
  if (running > 0) {
    // Stay below the limit that was hit: the jobs need processes and descriptors of their own.
    allowed_ =
        std::clamp<std::size_t>(running - running / 4, 1, std::max<std::size_t>(allowed_, 1));
    grows_at_ = now + kGrowthInterval;
    return true;
  }
  if (!starved_since_) starved_since_ = now;
  const bool hopeful = now - *starved_since_ < kLongestStarvation;
  allowed_ = hopeful ? 0 : 1;
  grows_at_ = now + kRetryWhenStarved;
  return hopeful;
}

}  // namespace ringfence
