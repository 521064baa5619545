#include "core/schedule/fair_queue.hpp"

#include <algorithm>
#include <tuple>

namespace ringfence {

FairQueue::Ticket FairQueue::push(JobId job, const Demand& demand) {
  Ticket ticket{demand.client, {}, {-std::int64_t{demand.priority}, ++ticks_}};
  for (const auto& [name, amount] : demand.resources) ticket.queue.push_back(name);
  // A new client joins at the back, or a stream of new clients would starve the others.
  Backlog& backlog = clients_.try_emplace(demand.client, Backlog{ticks_}).first->second;
  backlog.queues[ticket.queue].emplace(ticket.place, Waiter{job});
  return ticket;
}

void FairQueue::erase(const Ticket& ticket) {
  auto& queues = clients_.at(ticket.client).queues;
  Queue& queue = queues.at(ticket.queue);
  queue.erase(ticket.place);
  if (queue.empty()) queues.erase(ticket.queue);
  if (queues.empty()) clients_.erase(ticket.client);
}

std::vector<JobId> FairQueue::fronts() const {
  std::vector<std::tuple<std::int64_t, std::uint64_t, std::uint64_t, std::uint64_t, JobId>> claims;
  for (const auto& [client, backlog] : clients_) {
    if (paused_.contains(client)) continue;
    for (const auto& [names, queue] : backlog.queues) {
      const auto& [place, first] = *queue.begin();
      claims.emplace_back(place.first, first.due_since, backlog.last_admission, place.second,
                          first.job);
    }
  }
  std::ranges::sort(claims);
  std::vector<JobId> jobs;
  jobs.reserve(claims.size());
  for (const auto& claim : claims) jobs.push_back(std::get<4>(claim));
  return jobs;
}

std::set<std::string> FairQueue::awaited() const {
  std::set<std::string> all;
  for (const auto& [client, backlog] : clients_) {
    if (paused_.contains(client)) continue;
    for (const auto& [names, queue] : backlog.queues) all.insert(names.begin(), names.end());
  }
  return all;
}

void FairQueue::note_admission(ClientId client) { clients_.at(client).last_admission = ++ticks_; }

void FairQueue::note_wait(const Ticket& ticket) {
  Waiter& waiter = clients_.at(ticket.client).queues.at(ticket.queue).at(ticket.place);
  waiter.due_since = std::min(waiter.due_since, ++ticks_);
}

void FairQueue::set_paused(ClientId client, bool paused) {
  if (paused) {
    paused_.insert(client);
  } else {
    paused_.erase(client);
  }
}

}  // namespace ringfence
