#include "core/schedule/scheduler.hpp"

#include <algorithm>
#include <cassert>
#include <cerrno>

namespace ringfence {

Scheduler::Scheduler(Capacity capacity)
    : capacity_(std::move(capacity)),
      inventory_(capacity_.host_resources),
      sandbox_limit_(std::min(capacity_.jobs, capacity_.sandboxes)) {
  assert(capacity_.jobs > 0 && capacity_.sandboxes > 0 && capacity_.sandboxes_under_way > 0);
}

void Scheduler::enter(JobId job, Entry& entry, Phase phase) {
  entry.phase = phase;
  if (phase == Phase::queued) {
    entry.ticket = queue_.push(job, entry.demand);
  } else if (phase == Phase::admitted) {
    sandbox_queues_[entry.demand.spec].emplace(entry.admission, job);
    ++admitted_;
  } else if (phase == Phase::held) {
    ++admitted_;
  } else if (phase == Phase::running) {
    ++running_;
  }
}

void Scheduler::leave(Entry& entry) {
  if (entry.phase == Phase::queued) {
    queue_.erase(entry.ticket);
  } else if (entry.phase == Phase::admitted) {
    const auto waiting = sandbox_queues_.find(entry.demand.spec);
    assert(waiting != sandbox_queues_.end() && waiting->second.contains(entry.admission));
    waiting->second.erase(entry.admission);
    if (waiting->second.empty()) sandbox_queues_.erase(waiting);
    --admitted_;
  } else if (entry.phase == Phase::held) {
    --admitted_;
  } else if (entry.phase == Phase::running) {
    assert(running_ > 0);
    --running_;
    if (std::exchange(entry.is_blocked, false)) --blocked_;
  }
}

void Scheduler::submit(JobId job, Demand demand) {
  assert(!jobs_.contains(job));
  Entry& entry = jobs_.emplace(job, Entry{std::move(demand)}).first->second;
  enter(job, entry, Phase::queued);
  if (auto why = inventory_.why_never(entry.demand.resources))
    reject(job, {Stage::submit, EINVAL, std::move(*why)});
}

void Scheduler::set_blocked(JobId job, bool blocked) {
  Entry& entry = jobs_.at(job);
  if (entry.phase == Phase::running && std::exchange(entry.is_blocked, blocked) != blocked)
    blocked_ = blocked ? blocked_ + 1 : blocked_ - 1;
}

void Scheduler::set_held(JobId job, bool held) {
  Entry& entry = jobs_.at(job);
  if (entry.phase != (held ? Phase::admitted : Phase::held)) return;
  leave(entry);
  enter(job, entry, held ? Phase::held : Phase::admitted);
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
  if (entry.admission > 0) inventory_.give_back(entry.demand.resources, entry.allocation);
  jobs_.erase(job);
  assert(!jobs_.empty() || (inventory_.is_all_free() && running_ + admitted_ == 0));
}

void Scheduler::on_job_retry(JobId job, const Fault& why, Instant now) {
  Entry& entry = jobs_.at(job);
  assert(entry.phase == Phase::running);
  // Any number of used sandboxes can go bad while idle, so their failures do not count as retries.
  const bool was_only_old = why.scope == Scope::sandbox && entry.has_used_sandbox;
  if (!was_only_old && !may_try_again(why, now)) return reject(job, why);
  leave(entry);
  enter(job, entry, Phase::admitted);
}

void Scheduler::on_progress() {
  retries_in_a_row_ = 0;
  sandbox_limit_.note_success();
}

void Scheduler::on_sandbox_failed(SandboxId sandbox, const Fault& why, Instant now) {
  sandboxes_.make_ending(sandbox);
  if (may_try_again(why.of_sandbox(), now)) return;
  const auto waiting = sandbox_queues_.find(sandboxes_.spec_of(sandbox));
  if (waiting != sandbox_queues_.end()) reject(waiting->second.begin()->second, why);
}

bool Scheduler::may_try_again(const Fault& why, Instant now) {
  if (why.scope == Scope::job) return false;
  if (why.scope == Scope::sandbox) return ++retries_in_a_row_ < kMostRetries;
  decided_.emplace_back(TellOfShortage{why.code});
  if (auto retired = retire_longest_idle()) decided_.push_back(std::move(*retired));
  return sandbox_limit_.note_shortage(sandboxes_.usable(), now);
}

std::optional<Directive> Scheduler::retire_longest_idle() {
  const auto idle = sandboxes_.longest_idle();
  if (!idle) return std::nullopt;
  sandboxes_.make_ending(idle->sandbox);
  return RetireSandbox{idle->sandbox};
}

std::optional<Directive> Scheduler::take_decided() {
  while (!decided_.empty()) {
    Directive directive = std::move(decided_.front());
    decided_.pop_front();
    // Since the decision, the job may have been cancelled or the sandbox may have died.
    const auto* rejected = std::get_if<RejectJob>(&directive);
    const auto* retired = std::get_if<RetireSandbox>(&directive);
    if (rejected != nullptr && !jobs_.contains(rejected->job)) continue;
    if (retired != nullptr && !sandboxes_.contains(retired->sandbox)) continue;
    return directive;
  }
  return std::nullopt;
}

std::optional<Directive> Scheduler::next(Instant now) {
  if (auto directive = take_decided()) return directive;
  if (!paused_ && has_waiting_jobs()) {
    std::size_t allowed = sandbox_limit_.allowed(now);
    // Blocked jobs free their slots, except in a shortage: they still hold what the host lacks.
    if (!sandbox_limit_.next_change()) allowed = std::min(allowed + blocked_, capacity_.sandboxes);
    if (auto directive = admit(allowed)) return directive;
    if (auto directive = assign_sandboxes(allowed)) return directive;
  }
  const auto retirement = next_retirement();
  return retirement && *retirement <= now ? retire_longest_idle() : std::nullopt;
}

std::optional<Instant> Scheduler::next_retirement() const {
  const auto idle = sandboxes_.longest_idle();
  if (!idle) return std::nullopt;
  const Instant latest = idle->since + kLongestIdle;
  if (sandboxes_.ending() >= kMostExpiringAtOnce) return latest;
  return std::clamp<Instant>(no_retirement_until_, idle->since + kIdleLifetime, latest);
}

std::optional<JobId> Scheduler::next_to_admit() {
  // Resources are reserved for the jobs ahead, or a stream of small jobs would starve a large one.
  Amounts kept;
  for (const JobId job : queue_.fronts()) {
    const Entry& entry = jobs_.at(job);
    Amounts with_kept = entry.demand.resources;
    for (auto& [name, amount] : with_kept) {
      std::uint64_t& so_far = kept[name];
      amount = so_far += std::min(amount, UINT64_MAX - so_far);
    }
    if (inventory_.has_free(with_kept)) return job;
    queue_.note_wait(entry.ticket);
  }
  return std::nullopt;
}

std::optional<Directive> Scheduler::admit(std::size_t allowed) {
  if (queue_.empty()) return std::nullopt;
  if (admitted_ + running_ >= allowed) {
    const bool lacks_descriptors = allowed == capacity_.sandboxes && allowed < capacity_.jobs;
    if (!lacks_descriptors || std::exchange(told_of_descriptors_, true)) return std::nullopt;
    return TellOfShortage{EMFILE};
  }
  const auto job = next_to_admit();
  if (!job) return std::nullopt;
  Entry& entry = jobs_.at(*job);
  entry.allocation = inventory_.take(entry.demand.resources);
  queue_.note_admission(entry.demand.client);
  leave(entry);
  entry.admission = ++admissions_;
  enter(*job, entry, Phase::admitted);
  return AdmitJob{*job};
}

std::optional<Directive> Scheduler::assign_sandboxes(std::size_t allowed) {
  if (sandbox_queues_.empty()) return std::nullopt;
  // Idle sandboxes of other specs are kept, so that a mixed batch need not build one for each job.
  // In a shortage there is no room for them.
  const std::size_t most_sandboxes =
      sandbox_limit_.next_change() ? allowed : std::min(capacity_.sandboxes, 2 * allowed + 8);
  if (sandboxes_.usable() > most_sandboxes && sandboxes_.longest_idle())
    return retire_longest_idle();
  if (running_ >= allowed) return std::nullopt;

  for (const auto& [spec, waiting] : sandbox_queues_) {
    const auto sandbox = sandboxes_.take_idle(spec);
    if (!sandbox) continue;
    const JobId job = waiting.begin()->second;
    Entry& entry = jobs_.at(job);
    leave(entry);
    enter(job, entry, Phase::running);
    entry.has_used_sandbox = sandboxes_.jobs_given(*sandbox) > 1;
    return StartJob{job, *sandbox};
  }
  if (sandboxes_.building() >= capacity_.sandboxes_under_way) return std::nullopt;
  for (const auto& [spec, waiting] : sandbox_queues_) {
    if (sandboxes_.building(spec) >= waiting.size()) continue;
    if (sandboxes_.size() < most_sandboxes) return BuildSandbox{sandboxes_.add(spec), spec};
    // A sandbox that is already ending will make room, so there is no need to retire another.
    return sandboxes_.ending() == 0 ? retire_longest_idle() : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Instant> Scheduler::next_change() const {
  std::optional<Instant> change;
  if (!paused_ && has_waiting_jobs()) change = sandbox_limit_.next_change();
  if (const auto retirement = next_retirement())
    change = std::min(change.value_or(Instant::max()), *retirement);
  return change;
}

}  // namespace ringfence
