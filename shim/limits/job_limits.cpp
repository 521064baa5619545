#include "shim/limits/job_limits.hpp"

#include <algorithm>

#include "core/job/bounds.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// How long the memory of a quiet job may go unread. Unless the job asks for `measure`, it is
/// longer among many jobs, so that thousands of sleeping ones cost little.
Duration longest_reading_interval_for(const Launch& launch) {
  const std::size_t others = launch.job.measure ? 0 : launch.running_jobs;
  return std::chrono::milliseconds(std::clamp<std::size_t>(4 * others, 20, 4000));
}

}  // namespace

JobLimits::JobLimits(const CgroupHost& host, std::uint64_t sandbox, const SandboxSpec& spec,
                     JobCgroups& cgroups, const Launch& launch)
    : host_(host),
      sandbox_(sandbox),
      cgroups_(cgroups),
      longest_reading_interval_(longest_reading_interval_for(launch)) {
  const Job& job = launch.job;
  exact_ = {job.memory, job.pids, job.cpu_time};
  // What is counted for a limit is also what `measure` needs, so it sets limits that no job
  // reaches.
  if (job.measure) {
    exact_.memory = job.memory.value_or(kUnlimited);
    exact_.cpu_time = job.cpu_time.value_or(kLongestDuration);
  }
  const auto choose = [&](Controller controller, auto member) {
    const auto why = host.why_sampled(spec, controller);
    if (!why) return;
    std::swap(exact_.*member, sampled_.*member);
    if (!notice_) notice_ = Hint{Hint::Fact::limits_sampled, {}, *why};
    (notice_->subject += notice_->subject.empty() ? "" : ", ") += key_of(controller);
  };
  choose(Controller::memory, &TreeLimits::memory);
  choose(Controller::pids, &TreeLimits::pids);
  choose(Controller::cpu_time, &TreeLimits::cpu_time);
}

Fallible<> JobLimits::open_given_cgroups(int root, const Job& job) {
  for (const std::string& directory : job.join_cgroup)
    given_.push_back(RF_TRY(open_for_joining(root, directory)));
  return Ok{};
}

std::vector<int> JobLimits::join_fds() const {
  std::vector<int> fds = cgroups_.join_fds();
  std::ranges::transform(given_, std::back_inserter(fds), &Fd::get);
  return fds;
}

std::optional<Duration> JobLimits::until_next_check() const {
  const auto for_cgroups = cgroups_.until_next_check();
  if (!sampler_) return for_cgroups;
  return std::min(for_cgroups.value_or(Duration::max()), sampler_->until_next_sample());
}

std::optional<Limit> JobLimits::exceeded() {
  const auto exact = cgroups_.exceeded();
  return exact || !sampler_ ? exact : sampler_->exceeded();
}

bool JobLimits::pids_were_hit() const {
  return cgroups_.pids_were_hit() || (sampler_ && sampler_->pids_were_hit());
}

void JobLimits::measure(Report& report) {
  cgroups_.measure(report);
  if (sampler_) sampler_->measure(report);
}

std::vector<std::string> places_in_memory(const View& view) {
  std::vector<std::string> places;
  for (const ViewEntry& entry : view.base->entries) {
    if (entry.is_scratch() && view.covering(entry.destination) == nullptr)
      places.push_back(entry.destination);
  }
  for (const auto& [path, entry] : view.entries) {
    if (entry.is_scratch() || entry.kind == EntryKind::overlay) places.push_back(path);
  }
  return places;
}

}  // namespace ringfence
