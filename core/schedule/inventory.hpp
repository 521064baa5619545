#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/job/needs.hpp"

namespace ringfence {

struct Cpu {
  unsigned number = 0;
  unsigned core = 0;  ///< The same for the threads of one core.
  unsigned node = 0;
};

/// What jobs can have for themselves.
struct Stock {
  ResourceItems items;
  std::vector<Cpu> cpus;
  std::optional<std::uint64_t> memory;
};

/// Which of the stock is free.
class Inventory {
 public:
  explicit Inventory(Stock stock);

  /// Call before any CPU is taken.
  void describe_cpus(std::vector<Cpu> cpus) { stock_.cpus = std::move(cpus); }

  /// Why all the stock would not be enough, if so.
  std::optional<std::string> why_never(const Amounts& wanted) const;
  bool has_free(const Amounts& wanted) const;
  Allotment take(const Amounts& wanted);
  void give_back(const Amounts& wanted, const Allotment& allotment);

  bool is_all_free() const { return free_ == total_; }
  Stock free_stock() const;

 private:
  std::vector<unsigned> choose_cpus(std::size_t count) const;

  Stock stock_;
  Amounts total_;
  Amounts free_;
  std::set<std::pair<std::string, std::string>> taken_items_;
  std::set<unsigned> taken_cpus_;
};

}  // namespace ringfence
