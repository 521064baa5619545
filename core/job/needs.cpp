#include "core/job/needs.hpp"

#include <algorithm>
#include <set>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Status check_resource_name(std::string_view name) {
  const auto is_allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
  };
  if (!name.empty() && std::ranges::all_of(name, is_allowed)) return Ok{};
  return bad_input(quote(name) + " cannot name a resource; use letters, digits, _ and -");
}

Status check_items(const std::vector<std::string>& items) {
  if (items.empty()) return bad_input("it has no items; list them, as in gpu=0,1");
  std::set<std::string_view> seen;
  for (const std::string& item : items) {
    if (item.empty() || item.find(',') != std::string::npos || item.find('\0') != std::string::npos)
      return bad_input(quote(item) + " cannot be an item, since jobs get them joined by commas");
    if (!seen.insert(item).second) return bad_input(quote(item) + " is given twice; keep one");
  }
  return Ok{};
}

}  // namespace

Result<Amounts> amounts_needed(const Job& job) {
  Amounts amounts;
  if (job.cpus) amounts[kCpuResource] = *job.cpus;
  for (const std::string_view need : job.needs) {
    const std::string_view name = need.substr(0, need.find('='));
    RF_CHECK(check_resource_name(name));
    const std::uint32_t count =
        name == need ? 1 : to_number<std::uint32_t>(need.substr(name.size() + 1)).value_or(0);
    if (count == 0) return bad_input(quote(need) + " needs a count from 1 up, as in gpu=2");
    amounts[std::string(name)] += count;
  }
  return amounts;
}

Status check_resources(const ResourceItems& resources) {
  std::set<std::string> variables;
  for (const auto& [name, items] : resources) {
    RF_CHECK(check_resource_name(name));
    if (const Status sound = check_items(items); !sound)
      return within("the resource " + quote(name), sound.error());
    if (!variables.insert(variable_for_resource(name)).second)
      return bad_input("two resources would share " + variable_for_resource(name) + "; rename one");
  }
  return Ok{};
}

std::string variable_for_resource(std::string_view name) {
  std::string variable = "RINGFENCE_" + upper_case(name);
  std::ranges::replace(variable, '-', '_');
  return variable;
}

}  // namespace ringfence
