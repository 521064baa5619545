#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <unordered_map>

#include "core/schedule/demand.hpp"
#include "core/support/instant.hpp"

namespace ringfence {

/// The scheduler's list of sandboxes. Each is built, alternates between idle and busy, and ends.
class SandboxLedger {
 public:
  struct Idle {
    SandboxId sandbox = 0;
    Instant since{};
  };

  /// Adds a sandbox that is yet to be built.
  SandboxId add(const SandboxSpec& spec);
  void make_idle(SandboxId sandbox, Instant now);
  /// Marks an idle sandbox as busy. It picks the most recently used, whose caches are the warmest.
  std::optional<SandboxId> take_idle(const SandboxSpec& spec);
  /// May be called in any phase.
  void make_ending(SandboxId sandbox);
  void forget(SandboxId sandbox);

  bool contains(SandboxId sandbox) const { return sandboxes_.contains(sandbox); }
  std::uint64_t jobs_given(SandboxId sandbox) const { return sandboxes_.at(sandbox).jobs_given; }
  const SandboxSpec& spec_of(SandboxId sandbox) const {
    return sandboxes_.at(sandbox).group->first;
  }
  std::optional<Idle> longest_idle() const;
  std::size_t building(const SandboxSpec& spec) const;
  std::size_t building() const { return building_; }
  std::size_t ending() const { return ending_; }
  /// Includes the sandboxes that are ending, since they still hold descriptors and namespaces.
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

/// Limits the number of sandboxes. A shortage on the host lowers the limit, and time raises it.
class SandboxLimit {
 public:
  explicit SandboxLimit(std::size_t most) : most_(most), allowed_(most) {}

  /// Zero while backing off.
  std::size_t allowed(Instant now);
  /// When `allowed` will next grow, if it can.
  std::optional<Instant> next_change() const;

  /// A start failed because the host is short of something that `running` sandboxes are using.
  /// Returns false once waiting is hopeless: the shortage has lasted long with none running.
  bool note_shortage(std::size_t running, Instant now);
  void note_success() { starved_since_.reset(); }

 private:
  std::size_t most_;
  std::size_t allowed_;
  Instant grows_at_{};
  std::optional<Instant> starved_since_;
};

}  // namespace ringfence
