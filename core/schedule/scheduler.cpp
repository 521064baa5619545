#include "core/schedule/scheduler.hpp"

#include <algorithm>
#include <cassert>
#include <cerrno>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// The name of a resource of which there is less than is wanted.
std::optional<std::string> lacking(const Amounts& wanted, const Amounts& available) {
  for (const auto& [name, amount] : wanted) {
    const auto found = available.find(name);
    if (found == available.end() || found->second < amount) return name;
  }
  return std::nullopt;
}

}  // namespace

Scheduler::Scheduler(Capacity capacity)
    : capacity_(std::move(capacity)),
      free_(capacity_.resources),
      admission_(std::min(capacity_.jobs, capacity_.cells)) {
  assert(capacity_.jobs > 0 && capacity_.cells > 0 && capacity_.cells_under_way > 0);
}

void Scheduler::enter(JobId job, Entry& entry, Phase phase) {
  entry.phase = phase;
  if (phase == Phase::queued) {
    entry.ticket = queue_.push(job, entry.demand.client, entry.demand.priority);
  } else if (phase == Phase::in_line) {
    lines_[entry.demand.spec].emplace(entry.turn, job);
    ++in_line_;
  } else if (phase == Phase::running) {
    ++running_;
  }
}

void Scheduler::leave(Entry& entry) {
  if (entry.phase == Phase::queued) {
    queue_.erase(entry.ticket);
  } else if (entry.phase == Phase::in_line) {
    const auto line = lines_.find(entry.demand.spec);
    assert(line != lines_.end() && line->second.contains(entry.turn));
    line->second.erase(entry.turn);
    if (line->second.empty()) lines_.erase(line);
    --in_line_;
  } else if (entry.phase == Phase::running) {
    assert(running_ > 0);
    --running_;
  }
}

void Scheduler::submit(JobId job, Demand demand) {
  assert(!jobs_.contains(job));
  Entry& entry = jobs_.emplace(job, Entry{std::move(demand)}).first->second;
  enter(job, entry, Phase::queued);
  if (const auto name = lacking(entry.demand.resources, capacity_.resources)) {
    reject(job, {Stage::submit, EINVAL,
                 "it needs more of " + quote(*name) + " than there is, so it could never start"});
  }
}

void Scheduler::reject(JobId job, Fault why) {
  Entry& entry = jobs_.at(job);
  leave(entry);
  enter(job, entry, Phase::rejected);
  decided_.emplace_back(RejectJob{job, std::move(why)});
}

void Scheduler::on_job_done(JobId job) {
  Entry& entry = jobs_.at(job);
  leave(entry);
  if (entry.turn > 0) {
    for (const auto& [name, amount] : entry.demand.resources) free_.at(name) += amount;
  }
  jobs_.erase(job);
  assert(!jobs_.empty() || (free_ == capacity_.resources && running_ + in_line_ == 0));
}

void Scheduler::on_job_set_back(JobId job, const Fault& why, Instant now) {
  Entry& entry = jobs_.at(job);
  assert(entry.phase == Phase::running);
  // However many cells were spoilt while they were idle, a new one may work.
  const bool was_only_old = why.scope == Scope::cell && entry.has_used_cell;
  if (!was_only_old && !may_try_again(why, now)) return reject(job, why);
  leave(entry);
  enter(job, entry, Phase::in_line);
}

void Scheduler::on_progress() {
  setbacks_in_a_row_ = 0;
  admission_.note_success();
}

void Scheduler::on_cell_failed(CellId cell, const Fault& why, Instant now) {
  cells_.make_ending(cell);
  if (may_try_again(why.of_cell(), now)) return;
  const auto line = lines_.find(cells_.spec_of(cell));
  if (line != lines_.end()) reject(line->second.begin()->second, why);
}

bool Scheduler::may_try_again(const Fault& why, Instant now) {
  if (why.scope == Scope::job) return false;
  if (why.scope == Scope::cell) return ++setbacks_in_a_row_ < kMostSetbacks;
  decided_.emplace_back(TellOfShortage{why.code});
  if (auto retired = retire_longest_idle()) decided_.push_back(std::move(*retired));
  return admission_.note_shortage(cells_.usable(), now);
}

std::optional<Directive> Scheduler::retire_longest_idle() {
  const auto idle = cells_.longest_idle();
  if (!idle) return std::nullopt;
  cells_.make_ending(idle->cell);
  return RetireCell{idle->cell};
}

std::optional<Directive> Scheduler::take_decided() {
  while (!decided_.empty()) {
    Directive directive = std::move(decided_.front());
    decided_.pop_front();
    // The job may have been cancelled since, or the cell have died.
    const auto* rejected = std::get_if<RejectJob>(&directive);
    const auto* retired = std::get_if<RetireCell>(&directive);
    if (rejected != nullptr && !jobs_.contains(rejected->job)) continue;
    if (retired != nullptr && !cells_.contains(retired->cell)) continue;
    return directive;
  }
  return std::nullopt;
}

std::optional<Directive> Scheduler::next(Instant now) {
  if (auto directive = take_decided()) return directive;
  if (!paused_ && has_waiting_jobs()) {
    const std::size_t allowed = admission_.allowed(now);
    if (auto directive = admit(allowed)) return directive;
    if (auto directive = serve_lines(allowed)) return directive;
  }
  const auto retirement = next_retirement();
  return retirement && *retirement <= now ? retire_longest_idle() : std::nullopt;
}

std::optional<Instant> Scheduler::next_retirement() const {
  const auto idle = cells_.longest_idle();
  if (!idle) return std::nullopt;
  const Instant latest = idle->since + kLongestIdle;
  if (cells_.ending() >= kMostEndingOfAge) return latest;
  return std::clamp<Instant>(calm_at_, idle->since + kIdleLifetime, latest);
}

std::optional<Directive> Scheduler::admit(std::size_t allowed) {
  if (queue_.empty()) return std::nullopt;
  if (in_line_ + running_ >= allowed) {
    const bool lacks_descriptors = allowed == capacity_.cells && allowed < capacity_.jobs;
    if (!lacks_descriptors || std::exchange(told_of_descriptors_, true)) return std::nullopt;
    return TellOfShortage{EMFILE};
  }
  const JobId job = queue_.front();
  Entry& entry = jobs_.at(job);
  // Nothing overtakes it, or a stream of small jobs would starve a large one.
  if (lacking(entry.demand.resources, free_)) return std::nullopt;
  for (const auto& [name, amount] : entry.demand.resources) free_.at(name) -= amount;
  leave(entry);
  entry.turn = ++turns_;
  enter(job, entry, Phase::in_line);
  return AdmitJob{job};
}

std::optional<Directive> Scheduler::serve_lines(std::size_t allowed) {
  if (lines_.empty()) return std::nullopt;
  // Spare cells of other specs save a mixed batch from building one per job, unless room is short.
  const std::size_t most_cells =
      admission_.next_change() ? allowed : std::min(capacity_.cells, 2 * allowed + 8);
  if (cells_.usable() > most_cells && cells_.longest_idle()) return retire_longest_idle();
  if (running_ >= allowed) return std::nullopt;

  for (const auto& [spec, line] : lines_) {
    const auto cell = cells_.take_idle(spec);
    if (!cell) continue;
    const JobId job = line.begin()->second;
    Entry& entry = jobs_.at(job);
    leave(entry);
    enter(job, entry, Phase::running);
    entry.has_used_cell = cells_.jobs_given(*cell) > 1;
    return StartJob{job, *cell};
  }
  if (cells_.coming() >= capacity_.cells_under_way) return std::nullopt;
  for (const auto& [spec, line] : lines_) {
    if (cells_.coming(spec) >= line.size()) continue;
    if (cells_.size() < most_cells) return BuildCell{cells_.add(spec), spec};
    // One that is ending will make room by itself.
    return cells_.ending() == 0 ? retire_longest_idle() : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Instant> Scheduler::next_change() const {
  std::optional<Instant> change;
  if (!paused_ && has_waiting_jobs()) change = admission_.next_change();
  if (const auto retirement = next_retirement())
    change = std::min(change.value_or(Instant::max()), *retirement);
  return change;
}

}  // namespace ringfence
