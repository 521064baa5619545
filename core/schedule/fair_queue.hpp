#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/schedule/demand.hpp"

namespace ringfence {

/// The jobs that wait for admission, ordered by priority, then round-robin among clients, then by
/// arrival. Each client has one queue for each set of resource names, so that a job which waits for
/// a GPU does not hold up jobs that need none.
class FairQueue {
 public:
  /// Locates a job in the queues.
  struct Ticket {
    ClientId client = 0;
    std::vector<std::string> queue;
    /// The negated priority, and the time of arrival.
    std::pair<std::int64_t, std::uint64_t> place;
  };

  Ticket push(JobId job, const Demand& demand);
  void erase(const Ticket& ticket);
  bool empty() const { return clients_.empty(); }
  /// The first job of each queue, in the order in which they should be admitted.
  std::vector<JobId> fronts() const;

  /// The names of the resources that the jobs need, apart from those of paused clients.
  std::set<std::string> awaited() const;

  /// Moves the client to the back of the round-robin order.
  void note_admission(ClientId client);
  /// The job was next but lacked a resource. From now on it comes first among jobs of its priority.
  void note_wait(const Ticket& ticket);
  /// `fronts` leaves out the jobs of a paused client.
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
