#include "core/schedule/inventory.hpp"

#include <algorithm>
#include <cassert>
#include <tuple>

#include "core/support/text.hpp"

namespace ringfence {

Inventory::Inventory(Stock stock) : stock_(std::move(stock)) {
  for (const auto& [name, items] : stock_.items) total_[name] = items.size();
  total_[kCpuResource] = stock_.cpus.size();
  if (stock_.memory) total_[kMemoryResource] = *stock_.memory;
  free_ = total_;
}

std::optional<std::string> Inventory::why_never(const Amounts& wanted) const {
  if (stock_.memory && !wanted.contains(kMemoryResource))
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
  return std::ranges::all_of(wanted,
                             [&](const auto& each) { return each.second <= free_.at(each.first); });
}

std::vector<unsigned> Inventory::choose_cpus(std::size_t count) const {
  std::vector<Cpu> free = free_stock().cpus;
  std::set<unsigned> shared_cores;
  for (const Cpu& cpu : stock_.cpus) {
    if (taken_cpus_.contains(cpu.number)) shared_cores.insert(cpu.core);
  }
  std::map<unsigned, std::size_t> free_in;
  std::map<unsigned, std::size_t> whole_in;
  for (const Cpu& cpu : free) {
    ++free_in[cpu.node];
    if (!shared_cores.contains(cpu.core)) ++whole_in[cpu.node];
  }
  // The fullest node that holds the job leaves the most room for a larger one. If none holds it,
  // the emptiest come first, so that it spans few.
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

Allotment Inventory::take(const Amounts& wanted) {
  assert(has_free(wanted));
  Allotment allotment;
  for (const auto& [name, amount] : wanted) {
    free_.at(name) -= amount;
    if (name == kCpuResource) {
      allotment.cpus = choose_cpus(amount);
      taken_cpus_.insert(allotment.cpus.begin(), allotment.cpus.end());
    } else if (name != kMemoryResource) {
      auto& given = allotment.items[name];
      for (const std::string& item : stock_.items.at(name)) {
        if (given.size() < amount && taken_items_.emplace(name, item).second) given.push_back(item);
      }
    }
  }
  return allotment;
}

void Inventory::give_back(const Amounts& wanted, const Allotment& allotment) {
  for (const auto& [name, amount] : wanted) free_.at(name) += amount;
  for (const unsigned cpu : allotment.cpus) taken_cpus_.erase(cpu);
  for (const auto& [name, items] : allotment.items) {
    for (const std::string& item : items) taken_items_.erase({name, item});
  }
}

Stock Inventory::free_stock() const {
  Stock free = stock_;
  for (const auto& [name, item] : taken_items_) std::erase(free.items.at(name), item);
  std::erase_if(free.cpus, [&](const Cpu& cpu) { return taken_cpus_.contains(cpu.number); });
  if (free.memory) free.memory = free_.at(kMemoryResource);
  return free;
}

}  // namespace ringfence
