#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "core/schedule/demand.hpp"

namespace ringfence {

/// Jobs that wait for their turn: the highest priority first, then one from each client in
/// rotation, each client's in the order in which they came.
class FairQueue {
 public:
  /// Where a job stands.
  struct Ticket {
    int priority = 0;
    ClientId client = 0;
    std::pair<std::uint64_t, std::uint64_t> round_and_arrival;
  };

  Ticket push(JobId job, ClientId client, int priority);
  void erase(const Ticket& ticket);
  bool empty() const { return levels_.empty(); }
  JobId front() const;

 private:
  struct Backlog {
    std::uint64_t last_round = 0;
    std::size_t jobs = 0;
  };
  struct Level {
    std::map<std::pair<std::uint64_t, std::uint64_t>, JobId> jobs;
    std::map<ClientId, Backlog> clients;
  };

  std::map<int, Level, std::greater<>> levels_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace ringfence
