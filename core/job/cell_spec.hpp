#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "core/job/user_ids.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// What a cgroup can limit.
enum class Controller : std::uint8_t { memory, pids, cpu_time };

/// What a cell must have from birth. A job runs only in a cell whose spec equals its own.
struct CellSpec {
  bool host_network = false;
  std::set<Controller> controllers;
  bool loopback = true;         ///< Whether a network of its own has one that is up.
  std::optional<UserIds> user;  ///< What its jobs see in place of the caller's.

  bool is_watched = false;  ///< Its jobs have `explain`, and each gets a filter of its own.
  std::set<std::uint16_t> gate_ports;  ///< Those of its jobs' `allow`, on which the proxy listens.

  bool is_gated() const { return !gate_ports.empty(); }
  static CellSpec of(const Job& job);
  bool operator==(const CellSpec&) const = default;
};

}  // namespace ringfence

template <>
struct std::hash<ringfence::CellSpec> {
  std::size_t operator()(const ringfence::CellSpec& spec) const noexcept;
};
