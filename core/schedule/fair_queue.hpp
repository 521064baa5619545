#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/schedule/demand.hpp"

namespace ringfence {

/// Jobs that wait for their turn: the highest priority first, then one from each client in
/// rotation, each client's in the order in which they came. A client's jobs that want the same
/// resources share a queue, so that one which must wait for them holds up no others.
class FairQueue {
 public:
  /// Where a job stands.
  struct Ticket {
    ClientId client = 0;
    std::vector<std::string> queue;
    std::pair<std::int64_t, std::uint64_t> place;  ///< Minus its priority, and its arrival.
  };

  Ticket push(JobId job, const Demand& demand);
  void erase(const Ticket& ticket);
  bool empty() const { return clients_.empty(); }
  /// The first of each queue, in the order of their claims.
  std::vector<JobId> fronts() const;

  /// It goes to the back of the rotation.
  void note_admission(ClientId client);
  /// It was due, and lacked a resource. From now on it comes first among those of its priority.
  void note_wait(const Ticket& ticket);
  /// A paused client's jobs are no fronts.
  void set_paused(ClientId client, bool paused);

 private:
  struct Waiter {
    JobId job = 0;
    std::uint64_t due_since = UINT64_MAX;
  };
  using Queue = std::map<decltype(Ticket::place), Waiter>;
  struct Backlog {
    std::uint64_t last_admission = 0;
    std::map<std::vector<std::string>, Queue> queues;  // None is empty.
  };

  std::map<ClientId, Backlog> clients_;  // None is empty.
  std::set<ClientId> paused_;
  std::uint64_t ticks_ = 0;
};

}  // namespace ringfence
