#include "core/schedule/inventory.hpp"

#include <algorithm>
#include <cassert>
#include <tuple>

#include "core/support/text.hpp"

namespace ringfence {

Inventory::Inventory(HostResources host_resources) : host_(std::move(host_resources)) {
  for (const auto& [name, items] : host_.items) total_[name] = items.size();
  total_[kCpuResource] = host_.cpus.size();
  if (host_.memory) total_[kMemoryResource] = *host_.memory;
  free_ = total_;
}

std::optional<std::string> Inventory::why_never(const Amounts& wanted) const {
  if (host_.memory && !wanted.contains(kMemoryResource))
    return "--memory-budget counts memory limits, and this job has none; add --memory";
  for (const auto& [name, amount] : wanted) {
    const auto found = total_.find(name);
    if (found == total_.end())
      return "there is no resource " + quote(name) + "; give the supervisor --resource " + name +
             "=A,B";
    if (amount <= found->second) continue;
    if (name == kMemoryResource)
      return "its memory limit is above --memory-budget, so it could never start";
    return "it needs " + std::to_string(amount) +
           (name == kCpuResource ? " CPUs" : " of " + quote(name)) + " and the supervisor has " +
           std::to_string(found->second) + ", so it could never start; ask for fewer";
  }
  return std::nullopt;
}

bool Inventory::has_free(const Amounts& wanted) const {
  if (elsewhere_ == Reservation())
    return std::ranges::all_of(
        wanted, [&](const auto& each) { return each.second <= free_.at(each.first); });
  const HostResources free = free_resources();
  return std::ranges::all_of(wanted, [&](const auto& each) {
    const auto& [name, amount] = each;
    if (name == kMemoryResource) return amount <= *free.memory;
    return amount <= (name == kCpuResource ? free.cpus.size() : free.items.at(name).size());
  });
}

std::vector<unsigned> Inventory::choose_cpus(std::size_t count) const {
  std::vector<Cpu> free = free_resources().cpus;
  std::set<unsigned> shared_cores;
  for (const Cpu& cpu : host_.cpus) {
    if (taken_cpus_.contains(cpu.number)) shared_cores.insert(cpu.core);
  }
  std::map<unsigned, std::size_t> free_in;
  std::map<unsigned, std::size_t> whole_in;
  for (const Cpu& cpu : free) {
    ++free_in[cpu.node];
    if (!shared_cores.contains(cpu.core)) ++whole_in[cpu.node];
  }
  // Prefer the fullest NUMA node that fits the job, which leaves the most room for a larger job. If
  // no node fits it, take the emptiest nodes first, so that the job spans few of them.
  const auto rank = [&](const Cpu& cpu) {
    const std::size_t room = free_in[cpu.node];
    return std::tuple(whole_in[cpu.node] < count, room < count,
                      room < count ? free.size() - room : room, cpu.node,
                      shared_cores.contains(cpu.core), cpu.core, cpu.number);
  };
  std::ranges::sort(free, {}, rank);
  std::vector<unsigned> chosen;
  chosen.reserve(count);
  for (std::size_t index = 0; index < count; ++index) chosen.push_back(free.at(index).number);
  std::ranges::sort(chosen);
  return chosen;
}

Allocation Inventory::take(const Amounts& wanted) {
  assert(has_free(wanted));
  Allocation allocation;
  for (const auto& [name, amount] : wanted) {
    free_.at(name) -= amount;
    if (name == kCpuResource) {
      allocation.cpus = choose_cpus(amount);
      taken_cpus_.insert(allocation.cpus.begin(), allocation.cpus.end());
    } else if (name != kMemoryResource) {
      auto& given = allocation.items[name];
      given = std::move(free_resources().items.at(name));
      given.resize(amount);
      for (const std::string& item : given) taken_items_.emplace(name, item);
    }
  }
  return allocation;
}

void Inventory::give_back(const Amounts& wanted, const Allocation& allocation) {
  for (const auto& [name, amount] : wanted) free_.at(name) += amount;
  for (const unsigned cpu : allocation.cpus) taken_cpus_.erase(cpu);
  for (const auto& [name, items] : allocation.items) {
    for (const std::string& item : items) taken_items_.erase({name, item});
  }
}

HostResources Inventory::free_resources() const {
  HostResources free = host_;
  for (const auto& [name, item] : taken_items_) std::erase(free.items.at(name), item);
  for (const auto& [name, items] : elsewhere_.items) {
    const auto ours = free.items.find(name);
    if (ours == free.items.end()) continue;
    for (const std::string& item : items) std::erase(ours->second, item);
  }
  std::erase_if(free.cpus, [&](const Cpu& cpu) {
    return taken_cpus_.contains(cpu.number) || elsewhere_.cpus.contains(cpu.number);
  });
  if (free.memory)
    free.memory =
        free_.at(kMemoryResource) - std::min(elsewhere_.memory, free_.at(kMemoryResource));
  return free;
}

void Inventory::set_reserved(Reservation elsewhere) { elsewhere_ = std::move(elsewhere); }

Reservation Inventory::taken_and(const std::set<std::string>& whole) const {
  Reservation all;
  for (const auto& [name, items] : host_.items) {
    for (const std::string& item : items) {
      if (whole.contains(name) || taken_items_.contains({name, item})) all.items[name].insert(item);
    }
  }
  for (const Cpu& cpu : host_.cpus) {
    if (whole.contains(kCpuResource) || taken_cpus_.contains(cpu.number))
      all.cpus.insert(cpu.number);
  }
  if (host_.memory)
    all.memory = *host_.memory - (whole.contains(kMemoryResource) ? 0 : free_.at(kMemoryResource));
  return all;
}

}  // namespace ringfence
