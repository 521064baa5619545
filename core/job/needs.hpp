// What a job wants of the supervisor's resources.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ringfence/job.hpp"

namespace ringfence {

/// How much of each named resource.
using Amounts = std::map<std::string, std::uint64_t>;
/// The items of each named resource.
using ResourceItems = std::map<std::string, std::vector<std::string>>;

// No resource of the user's can have these names.
inline constexpr const char* kCpuResource = "(cpus)";
inline constexpr const char* kMemoryResource = "(memory)";

/// What is a job's own from its turn to its end.
struct Allocation {
  std::vector<unsigned> cpus;
  ResourceItems items;
};

/// Of `needs` and `cpus`.
Result<Amounts> amounts_needed(const Job& job);
Status check_resources(const ResourceItems& resources);
/// Where a job finds the items that it got.
std::string variable_for_resource(std::string_view name);

}  // namespace ringfence
