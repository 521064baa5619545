// The resources that a job asks for, and those that it is given.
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

/// The CPUs and items that are reserved for a job from its admission to its end.
struct Allocation {
  std::vector<unsigned> cpus;
  ResourceItems items;
};

/// The amounts that the job's `needs` and `cpus` ask for.
Result<Amounts> amounts_needed(const Job& job);
Status check_resources(const ResourceItems& resources);
/// The environment variable that lists a job's items of this resource, such as RINGFENCE_GPU.
std::string variable_for_resource(std::string_view name);

}  // namespace ringfence
