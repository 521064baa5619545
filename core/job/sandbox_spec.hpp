#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "core/job/user_ids.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// What a cgroup can limit.
enum class Controller : std::uint8_t { memory, pids, cpu_time };

/// What a sandbox must have from birth. A job runs only in a sandbox whose spec equals its own.
struct SandboxSpec {
  bool host_network = false;
  std::set<Controller> controllers;
  bool loopback = true;         ///< Whether a network of its own has one that is up.
  std::optional<UserIds> user;  ///< What its jobs see in place of the caller's.

  bool is_watched = false;  ///< Its jobs have `explain`, and each gets a filter of its own.
  std::set<std::uint16_t> proxy_ports;  ///< Those of its jobs' `allow`, on which the proxy listens.

  bool is_proxied() const { return !proxy_ports.empty(); }
  static SandboxSpec of(const Job& job);
  bool operator==(const SandboxSpec&) const = default;
};

}  // namespace ringfence

template <>
struct std::hash<ringfence::SandboxSpec> {
  std::size_t operator()(const ringfence::SandboxSpec& spec) const noexcept;
};
