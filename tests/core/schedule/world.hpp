// A random model of everything around the scheduler: clients that submit and cancel, a host with
// shortages, and sandboxes that start slowly, fail and die. It tracks the true state itself, and
// checks each directive against that.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <random>
#include <set>
#include <string>

#include "core/schedule/scheduler.hpp"

namespace ringfence {

class World {
 public:
  explicit World(std::uint64_t seed)
      : random_(seed),
        capacity_{1 + roll(12),
                  1 + roll(24),
                  1 + roll(8),
                  {{{"gpu", {"a", "b", "c"}}}, {{0, 0, 0}, {1, 0, 0}, {2, 2, 1}, {3, 2, 1}}}},
        scheduler_(capacity_) {}

  /// Makes one random event happen, and usually carries out the scheduler's directives.
  void step() {
    const std::size_t what = roll(100);
    if (what < 20 && jobs_.size() < 30) {
      submit();
    } else if (what < 23) {
      cancel();
    } else if (what < 26) {
      kill_a_sandbox();
    } else if (what < 28) {
      scheduler_.set_paused(paused_ = roll(4) == 0);
    } else if (what == 28 && roll(4) == 0) {
      change_the_host();
    } else if (what == 29) {
      set_client_paused(roll(3), roll(3) == 0);
    } else if (what < 40) {
      now_ += std::chrono::milliseconds(roll(8) == 0 ? roll(4000) : roll(30));
    } else if (!sandboxes_.empty()) {
      advance(any_of(sandboxes_));
    }
    if (roll(3) > 0) drive();
  }

  /// Stops submitting. Every job, and then every sandbox, must end with no further input.
  void settle() {
    scheduler_.set_paused(paused_ = false);
    for (ClientId client = 0; client < 3; ++client) set_client_paused(client, false);
    for (int iterations = 0; !testing::Test::HasFailure(); ++iterations) {
      ASSERT_LT(iterations, 200'000) << "it never settles";
      drive();
      if (jobs_.empty() && sandboxes_.empty()) break;
      const auto working = std::ranges::find_if(
          sandboxes_, [](const auto& each) { return each.second.phase != SandboxPhase::idle; });
      if (working != sandboxes_.end()) {
        advance(working->first);
      } else {
        ASSERT_TRUE(scheduler_.next_change()) << "it would wait for ever";
        now_ = *scheduler_.next_change();
      }
    }
    EXPECT_EQ(scheduler_.next_change(), std::nullopt);
  }

  std::map<std::string, std::size_t> seen;  ///< How often each kind of thing happened.

 private:
  enum class SandboxPhase : std::uint8_t { building, idle, busy, dying };
  struct ModelSandbox {
    SandboxSpec spec;
    SandboxPhase phase = SandboxPhase::building;
    JobId job = 0;
  };
  struct ModelJob {
    Demand demand;
    bool admitted = false;
    SandboxId sandbox = 0;
    bool is_blocked = false;
  };

  std::size_t roll(std::size_t sides) { return random_() % sides; }
  template <class Map>
  std::uint64_t any_of(const Map& map) {
    return std::next(map.begin(), static_cast<std::ptrdiff_t>(roll(map.size())))->first;
  }
  std::size_t count_sandboxes(SandboxPhase phase) const {
    return static_cast<std::size_t>(std::ranges::count_if(
        sandboxes_, [&](const auto& each) { return each.second.phase == phase; }));
  }
  static std::uint64_t amount_of(const ModelJob& job, const std::string& name) {
    return job.demand.resources.contains(name) ? job.demand.resources.at(name) : 0;
  }
  static bool wants_same_kinds(const ModelJob& one, const ModelJob& other) {
    return std::ranges::equal(one.demand.resources, other.demand.resources,
                              [](const auto& a, const auto& b) { return a.first == b.first; });
  }

  /// Pausing a client also blocks its running jobs, as if nobody read their output.
  void set_client_paused(ClientId client, bool paused) {
    paused_clients_.erase(client);
    if (paused) paused_clients_.insert(client);
    scheduler_.set_client_paused(client, paused);
    for (auto& [id, job] : jobs_) {
      if (job.demand.client == client && job.sandbox != 0)
        scheduler_.set_blocked(id, job.is_blocked = paused);
    }
  }

  void submit() {
    Demand demand{{.host_network = roll(3) == 0}, roll(3), static_cast<int>(roll(3)) - 1, {}};
    if (roll(3) == 0) demand.spec.controllers.insert(static_cast<Controller>(roll(3)));
    if (roll(5) == 0) demand.resources["gpu"] = 1 + roll(4);
    if (roll(5) == 0) demand.resources[kCpuResource] = 1 + roll(4);
    jobs_[++last_job_] = {demand};
    scheduler_.submit(last_job_, demand);
  }

  void cancel() {
    if (jobs_.empty()) return;
    const JobId job = any_of(jobs_);
    if (const SandboxId sandbox = jobs_.at(job).sandbox; sandbox != 0) release(sandbox, true);
    finish(job, "cancelled");
  }

  void change_the_host() {
    room_ = roll(2) == 0 ? SIZE_MAX : roll(6);
    sandboxes_are_broken_ = roll(8) == 0;
  }

  void finish(JobId job, const std::string& how) {
    ASSERT_EQ(jobs_.erase(job), 1U);
    scheduler_.on_job_done(job);
    ++seen[how];
  }

  void release(SandboxId id, bool reusable) {
    ModelSandbox& sandbox = sandboxes_.at(id);
    if (sandbox.job != 0) jobs_.at(std::exchange(sandbox.job, 0)).sandbox = 0;
    sandbox.phase = reusable ? SandboxPhase::idle : SandboxPhase::dying;
    if (reusable) return scheduler_.on_sandbox_idle(id, now_);
    scheduler_.on_sandbox_ending(id);
  }

  /// Counts a failure, and notes whether the scheduler may now reject a job because of it.
  void note(const Fault& why) {
    if (why.scope != Scope::host) {
      if (++retries_ >= Scheduler::kMostRetries) ++may_reject_[Scope::sandbox];
      return;
    }
    ever_short_ = true;
    if (!short_since_) short_since_ = now_;
    const bool nothing_runs = count_sandboxes(SandboxPhase::busy) == 0;
    if (nothing_runs && now_ - *short_since_ >= std::chrono::seconds(10))
      ++may_reject_[Scope::host];
  }

  void retry(JobId job, const Fault& why) {
    note(why);
    jobs_.at(job).is_blocked = false;
    scheduler_.on_job_retry(job, why, now_);
  }

  void fail_to_build(SandboxId id, const Fault& why) {
    sandboxes_.at(id).phase = SandboxPhase::dying;
    note(why);
    scheduler_.on_sandbox_failed(id, why, now_);
  }

  void kill_a_sandbox() {
    if (sandboxes_.empty()) return;
    const SandboxId id = any_of(sandboxes_);
    const ModelSandbox sandbox = sandboxes_.at(id);
    if (sandbox.phase == SandboxPhase::building)
      return fail_to_build(id, {Stage::report, EPIPE, ""});
    release(id, false);
    if (sandbox.job != 0) finish(sandbox.job, "lost");
  }

  void advance(SandboxId id) {
    const SandboxPhase phase = sandboxes_.at(id).phase;
    if (phase == SandboxPhase::dying) {
      sandboxes_.erase(id);
      scheduler_.on_sandbox_gone(id);
    } else if (phase == SandboxPhase::busy) {
      answer_job(id);
    } else if (phase == SandboxPhase::building && sandboxes_are_broken_) {
      fail_to_build(id, {Stage::mount, EPERM, ""});
    } else if (phase == SandboxPhase::building &&
               count_sandboxes(SandboxPhase::idle) + count_sandboxes(SandboxPhase::busy) >= room_) {
      fail_to_build(id, {Stage::namespaces, ENOSPC, ""});
    } else if (phase == SandboxPhase::building) {
      release(id, true);
    }
  }

  void answer_job(SandboxId sandbox) {
    const JobId job = sandboxes_.at(sandbox).job;
    const std::size_t how = roll(20);
    release(sandbox, how > 3);
    if (how == 0) return retry(job, {Stage::spawn, EAGAIN, ""});
    if (how == 1) return retry(job, Fault(Stage::mount, ESTALE, "").of_sandbox());
    scheduler_.on_progress();
    retries_ = 0;
    short_since_.reset();
    finish(job, "ran");
  }

  void drive() {
    for (int taken = 0; const auto directive = scheduler_.next(now_); ++taken) {
      ASSERT_LT(taken, 10'000) << "the directives never end";
      std::visit([this](const auto& each) { this->carry_out(each); }, *directive);
    }
    // A time that has passed would make the loop spin.
    EXPECT_GT(scheduler_.next_change().value_or(Instant::max()), now_);
    may_reject_.clear();
    if (!paused_ && !ever_short_) expect_no_slot_wasted();
  }

  bool may_be_admitted(const ModelJob& job) const {
    return !job.admitted && !paused_clients_.contains(job.demand.client);
  }

  std::size_t slots() const {
    const auto blocked =
        std::ranges::count_if(jobs_, [](const auto& each) { return each.second.is_blocked; });
    return std::min(capacity_.jobs + static_cast<std::size_t>(blocked), capacity_.sandboxes);
  }

  void expect_no_slot_wasted() const {
    std::size_t admitted = 0;
    bool one_could_start = false;
    for (const auto& [id, job] : jobs_) {
      admitted += job.admitted ? 1 : 0;
      one_could_start |= may_be_admitted(job) && job.demand.resources.empty();
    }
    EXPECT_TRUE(!one_could_start || admitted >= slots());
    if (count_sandboxes(SandboxPhase::busy) >= slots()) return;
    for (const auto& [id, job] : jobs_) {
      for (const auto& [sandbox_id, sandbox] : sandboxes_) {
        EXPECT_FALSE(job.admitted && job.sandbox == 0 && sandbox.phase == SandboxPhase::idle &&
                     sandbox.spec == job.demand.spec);
      }
    }
  }

  void expect_nothing_shared() const {
    std::set<std::string> gpus;
    std::set<unsigned> cpus;
    for (const auto& [id, job] : jobs_) {
      if (!job.admitted) continue;
      Allocation got = scheduler_.allocation_of(id);
      EXPECT_EQ(got.items["gpu"].size(), amount_of(job, "gpu"));
      EXPECT_EQ(got.cpus.size(), amount_of(job, kCpuResource));
      for (const std::string& gpu : got.items["gpu"]) EXPECT_TRUE(gpus.insert(gpu).second);
      for (const unsigned cpu : got.cpus) EXPECT_TRUE(cpus.insert(cpu).second);
    }
  }

  void carry_out(const AdmitJob& admit) {
    ModelJob& job = jobs_.at(admit.job);
    EXPECT_TRUE(!paused_ && may_be_admitted(job));
    job.admitted = true;
    std::size_t admitted = 0;
    for (const auto& [id, other] : jobs_) {
      admitted += other.admitted ? 1 : 0;
      // A job may overtake only jobs that wait for other kinds of resource.
      const bool competes = other.demand.resources.empty() || wants_same_kinds(job, other);
      if (!may_be_admitted(other) || !competes) continue;
      EXPECT_LE(other.demand.priority, job.demand.priority);
      const bool same_queue = other.demand.priority == job.demand.priority &&
                              other.demand.client == job.demand.client &&
                              wants_same_kinds(job, other);
      EXPECT_FALSE(same_queue && id < admit.job) << "it overtook a job of its own client";
    }
    EXPECT_LE(admitted, slots());
    expect_nothing_shared();
  }

  void carry_out(const BuildSandbox& build) {
    EXPECT_FALSE(paused_);
    ASSERT_TRUE(sandboxes_.emplace(build.sandbox, ModelSandbox{build.spec}).second);
    EXPECT_LE(sandboxes_.size(), capacity_.sandboxes);
    EXPECT_LE(count_sandboxes(SandboxPhase::building), capacity_.sandboxes_under_way);
    if (roll(30) > 0) return;
    // Simulate a failure to send the request to the launcher.
    fail_to_build(build.sandbox, {Stage::launcher, EMFILE, ""});
    advance(build.sandbox);
  }

  void carry_out(const StartJob& start) {
    ModelJob& job = jobs_.at(start.job);
    ModelSandbox& sandbox = sandboxes_.at(start.sandbox);
    EXPECT_TRUE(!paused_ && job.admitted && job.sandbox == 0);
    EXPECT_EQ(sandbox.phase, SandboxPhase::idle);
    EXPECT_EQ(sandbox.spec, job.demand.spec);
    sandbox = {sandbox.spec, SandboxPhase::busy, start.job};
    job.sandbox = start.sandbox;
    if (roll(30) > 0) return;
    // Simulate a failure to make the job's pipes.
    release(start.sandbox, true);
    retry(start.job, {Stage::streams, EMFILE, ""});
  }

  void carry_out(const RetireSandbox& retire) {
    const SandboxPhase phase = sandboxes_.at(retire.sandbox).phase;
    EXPECT_TRUE(phase == SandboxPhase::idle || phase == SandboxPhase::dying);
    release(retire.sandbox, false);
    ++seen["retired"];
  }

  void carry_out(const RejectJob& reject) {
    const ModelJob& job = jobs_.at(reject.job);
    EXPECT_EQ(job.sandbox, 0U);
    if (amount_of(job, "gpu") > 3) return finish(reject.job, "too large");
    const Scope scope = reject.why.of_sandbox().scope;
    EXPECT_GT(may_reject_[scope]--, 0) << "it was given up too soon";
    finish(reject.job, scope == Scope::host ? "starved" : "no sandbox works");
  }

  void carry_out(const TellOfShortage& shortage) {
    EXPECT_TRUE(is_shortage(shortage.code));
    ++seen["shortage"];
  }

  std::mt19937_64 random_;
  Capacity capacity_;
  Scheduler scheduler_;
  std::map<JobId, ModelJob> jobs_;
  std::map<SandboxId, ModelSandbox> sandboxes_;
  std::set<ClientId> paused_clients_;
  Instant now_{};
  JobId last_job_ = 0;
  std::size_t room_ = SIZE_MAX;  // How many sandboxes the host can hold.
  unsigned retries_ = 0;         // Consecutive failures of sandboxes.
  std::optional<Instant> short_since_;
  std::map<Scope, int> may_reject_;
  bool ever_short_ = false;
  bool sandboxes_are_broken_ = false;
  bool paused_ = false;
};

}  // namespace ringfence
