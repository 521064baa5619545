#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <unordered_map>

#include "core/schedule/demand.hpp"
#include "core/support/instant.hpp"

namespace ringfence {

/// The scheduler's account of the sandboxes. Each is coming, then idle and busy in turns, then
/// ending.
class SandboxLedger {
 public:
  struct Idle {
    SandboxId sandbox = 0;
    Instant since{};
  };

  /// A sandbox that is yet to be built.
  SandboxId add(const SandboxSpec& spec);
  void make_idle(SandboxId sandbox, Instant now);
  /// Makes the idle sandbox of this spec that worked last busy, since its caches are the warmest.
  std::optional<SandboxId> take_idle(const SandboxSpec& spec);
  /// From any phase.
  void make_ending(SandboxId sandbox);
  void forget(SandboxId sandbox);

  bool contains(SandboxId sandbox) const { return sandboxes_.contains(sandbox); }
  /// How many jobs it has been given.
  std::uint64_t jobs_given(SandboxId sandbox) const { return sandboxes_.at(sandbox).jobs_given; }
  const SandboxSpec& spec_of(SandboxId sandbox) const {
    return sandboxes_.at(sandbox).group->first;
  }
  std::optional<Idle> longest_idle() const;
  std::size_t building(const SandboxSpec& spec) const;
  std::size_t building() const { return building_; }
  std::size_t ending() const { return ending_; }
  /// All that hold descriptors and namespaces, as those that are ending still do.
  std::size_t size() const { return sandboxes_.size(); }
  std::size_t usable() const { return size() - ending(); }

 private:
  enum class Phase : std::uint8_t { building, idle, busy, ending };
  struct Group {
    std::deque<Idle> idle;  // The longest idle first.
    std::size_t building = 0;
    std::size_t sandboxes = 0;
  };
  using Groups = std::unordered_map<SandboxSpec, Group>;
  struct Entry {
    Groups::value_type* group = nullptr;
    Phase phase = Phase::building;
    std::uint64_t jobs_given = 0;
  };

  void enter(SandboxId sandbox, Phase phase);

  Groups groups_;
  std::unordered_map<SandboxId, Entry> sandboxes_;
  SandboxId last_sandbox_ = 0;
  std::size_t building_ = 0;
  std::size_t ending_ = 0;
};

/// How many sandboxes may exist. A shortage on the host lowers the number, and time raises it
/// again.
class Admission {
 public:
  explicit Admission(std::size_t most) : most_(most), allowed_(most) {}

  /// Zero while backing off.
  std::size_t allowed(Instant now);
  /// When `allowed` will next grow, if it can.
  std::optional<Instant> next_change() const;

  /// A start failed for want of something, while `running` jobs held their share of it. Returns
  /// false once waiting is hopeless: nothing of ours has been running for a long while.
  bool note_shortage(std::size_t running, Instant now);
  void note_success() { starved_since_.reset(); }

 private:
  std::size_t most_;
  std::size_t allowed_;
  Instant grows_at_{};
  std::optional<Instant> starved_since_;
};

}  // namespace ringfence
