#include "core/schedule/fair_queue.hpp"

#include <cassert>

namespace ringfence {

FairQueue::Ticket FairQueue::push(JobId job, ClientId client, int priority) {
  Level& level = levels_[priority];
  Backlog& backlog = level.clients[client];
  // A client with nothing waiting joins the next round. The present one may have served it.
  if (backlog.jobs++ == 0 && !level.jobs.empty())
    backlog.last_round = level.jobs.begin()->first.first;
  Ticket ticket{priority, client, {++backlog.last_round, ++arrivals_}};
  level.jobs.emplace(ticket.round_and_arrival, job);
  return ticket;
}

void FairQueue::erase(const Ticket& ticket) {
  Level& level = levels_.at(ticket.priority);
  assert(level.jobs.contains(ticket.round_and_arrival));
  level.jobs.erase(ticket.round_and_arrival);
  if (--level.clients.at(ticket.client).jobs == 0) level.clients.erase(ticket.client);
  if (level.jobs.empty()) levels_.erase(ticket.priority);
}

JobId FairQueue::front() const {
  assert(!empty());
  return levels_.begin()->second.jobs.begin()->second;
}

}  // namespace ringfence
