#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/job/launch.hpp"
#include "core/record/event_queue.hpp"
#include "core/schedule/demand.hpp"

namespace ringfence {

/// The state of one client, shared by its `Client` handle and its jobs.
struct ClientState {
  ClientId id = 0;
  LaunchPlanner planner;
  std::optional<unsigned> umask;
  std::vector<std::string> protect;
  std::optional<int> pid;
  std::function<void()> on_event;
  WantedHints wanted_hints{};

  EventQueue events;
  std::unordered_map<std::string, JobId> ids;  ///< Jobs whose record the client has not taken.
  std::uint64_t submitted = 0;
  std::size_t queued_bytes = 0;  ///< The size of its jobs that are not admitted yet.
  std::size_t input_bytes = 0;   ///< Input that waits to be written to its jobs' stdin.
  std::size_t descriptors = 0;   ///< Descriptors duplicated for its jobs that have not started.
  bool is_suspended = false;
  bool is_stalled = false;  ///< Its jobs wait for a reader that the supervisor cannot see.
  bool suspend_is_asked = false;
  bool is_gone = false;  ///< The client was destroyed, so nobody will read its events.

  bool is_paused() const { return events.is_full() || is_suspended; }
  bool blocks_its_jobs() const { return is_suspended || is_stalled; }
};

}  // namespace ringfence
