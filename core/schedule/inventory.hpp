#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/job/needs.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

struct Cpu {
  unsigned number = 0;
  unsigned core = 0;  ///< The same for the threads of one core.
  unsigned node = 0;
};

/// The resources that a job can reserve for its exclusive use.
struct HostResources {
  ResourceItems items;
  std::vector<Cpu> cpus;
  std::optional<std::uint64_t> memory;
};

/// Tracks which resources are free, and chooses the CPUs and items that each job gets.
class Inventory {
 public:
  explicit Inventory(HostResources host_resources);

  const std::vector<Cpu>& cpus() const { return host_.cpus; }
  /// Call before any CPU is taken.
  void describe_cpus(std::vector<Cpu> cpus) { host_.cpus = std::move(cpus); }

  /// If the request could not be met even with everything free, returns a message that says why.
  std::optional<std::string> why_never(const Amounts& wanted) const;
  bool has_free(const Amounts& wanted) const;
  Allocation take(const Amounts& wanted);
  void give_back(const Amounts& wanted, const Allocation& allocation);

  /// Treats these as taken, in place of those of an earlier call.
  void set_reserved(Reservation elsewhere);
  /// What is taken, and the whole of each of these resources.
  Reservation taken_and(const std::set<std::string>& whole) const;

  bool is_all_free() const { return free_ == total_; }
  HostResources free_resources() const;

 private:
  std::vector<unsigned> choose_cpus(std::size_t count) const;

  HostResources host_;
  Amounts total_;
  Amounts free_;  // Counts what is reserved elsewhere as free.
  Reservation elsewhere_;
  std::set<std::pair<std::string, std::string>> taken_items_;
  std::set<unsigned> taken_cpus_;
};

}  // namespace ringfence
