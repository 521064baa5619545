#include "tools/report/conditions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/support/machine_json.hpp"
#include "core/support/text.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

/// Of hosts, of machines, and of the kinds of limit. A file from elsewhere could have any number.
constexpr std::size_t kMostConditions = 16;

std::string describe_machine(const Machine& machine) {
  std::vector<std::string> parts{
      machine.cpu, counted(machine.cpus, "CPU"),
      human_size(static_cast<double>(machine.memory_bytes)) + " of memory", machine.os};
  if (!machine.kernel.empty()) parts.push_back("Linux " + machine.kernel);
  if (!machine.governor.empty()) parts.push_back("CPU governor " + machine.governor);
  std::erase(parts, "");
  return "Machine: " + printable(join(parts, ", ")) + '.';
}

std::string day_of(Timestamp time) { return format_timestamp(time).substr(0, 10); }

}  // namespace

Limits limits_set_for(const Record& job) {
  Limits limits;
  for (const auto& [key, value] : job.limits) {
    const auto* count = std::get_if<std::uint64_t>(&value);
    const bool is_default =
        key == "grace" || (key == "output_max" && value == LimitValue(kDefaultOutputMax));
    if (is_default || (count != nullptr && *count == kUnlimited)) continue;
    limits[key] =
        count != nullptr ? static_cast<double>(*count) : in_seconds(std::get<Duration>(value));
  }
  return limits;
}

std::string describe_limit(const std::string& key, double amount) {
  if (is_among(key, "timeout cpu_time")) return fmt::format("{:.10g} s", amount);
  if (is_among(key, "pids open_files cpus")) return fmt::format("{:.0f}", amount);
  const char* unit = "bytes";
  for (const char* larger : {"KiB", "MiB", "GiB"}) {
    if (amount < 1024) break;
    amount /= 1024;
    unit = larger;
  }
  return fmt::format("{:g} {}", amount, unit);
}

void Conditions::add(const Record& job, const Limits& limits) {
  if (!job.started_at) return;
  ++started_;
  first_start_ = std::min(first_start_.value_or(Timestamp::max()), *job.started_at);
  last_start_ = std::max(last_start_, job.started_at);
  if (hosts_.size() <= kMostConditions) hosts_.insert(job.host);
  if (std::ranges::count(job.unenforced, "exact_limits") > 0) ++sampled_;
  if (job.machine) add(*job.machine);
  for (const auto& [key, amount] : limits) {
    if (limits_.size() == kMostConditions && !limits_.contains(key)) continue;
    Range& range = limits_.try_emplace(key, Range{amount, amount}).first->second;
    range = {std::min(range.least, amount), std::max(range.most, amount), range.jobs + 1};
  }
}

void Conditions::add(Machine machine) {
  swapped_ += machine.swapped ? 1 : 0;
  throttled_ += machine.throttled ? 1 : 0;
  // Equal nodes of a cluster differ by a little memory, which their firmware keeps.
  const auto is_alike = [&](const Machine& other) {
    return std::tie(machine.cpu, machine.cpus, machine.os, machine.kernel, machine.governor) ==
               std::tie(other.cpu, other.cpus, other.os, other.kernel, other.governor) &&
           std::max(machine.memory_bytes, other.memory_bytes) / 50 * 49 <=
               std::min(machine.memory_bytes, other.memory_bytes);
  };
  if (const auto known = std::ranges::find_if(machines_, is_alike); known != machines_.end()) {
    known->swapped |= machine.swapped;
    known->throttled |= machine.throttled;
  } else if (machines_.size() < kMostConditions) {
    machines_.push_back(std::move(machine));
  }
}

std::optional<double> Conditions::only_value_of(const std::string& key) const {
  const auto found = limits_.find(key);
  if (found == limits_.end() || found->second.least != found->second.most) return std::nullopt;
  return found->second.least;
}

std::string Conditions::describe_limits() const {
  std::vector<std::string> parts;
  for (const auto& [key, range] : limits_) {
    std::string& part = parts.emplace_back(printable(key) + ' ' + describe_limit(key, range.least));
    if (range.most > range.least) part += " to " + describe_limit(key, range.most);
    if (range.jobs < started_) part += " (for " + counted(range.jobs, "job") + ')';
  }
  return "Limits: " + (parts.empty() ? "none" : join(parts, ", ")) + '.';
}

std::vector<std::string> Conditions::sentences() const {
  if (!first_start_) return {"No job was started."};
  const std::string first = day_of(*first_start_);
  const std::string last = day_of(*last_start_);
  std::vector<std::string> hosts(hosts_.begin(), hosts_.end());
  if (hosts.size() > kMostConditions) hosts.back() = "and more";
  std::vector<std::string> lines{
      fmt::format("Run {} (UTC), on the host{} {}.",
                  first == last ? "on " + first : "from " + first + " to " + last,
                  hosts.size() > 1 ? "s" : "", printable(join(hosts, ", ")))};
  std::ranges::transform(machines_, std::back_inserter(lines), describe_machine);
  lines.push_back(describe_limits());
  if (sampled_ > 0)
    lines.push_back("Without a cgroup of their own, the limits and figures of " +
                    counted(sampled_, "job") + " were sampled.");
  return lines;
}

std::vector<std::string> Conditions::warnings() const {
  std::vector<std::string> lines;
  if (swapped_ > 0) {
    lines.emplace_back(
        "The machine swapped while jobs ran, so their times and memory may be wrong. Run fewer "
        "at once, or turn swap off.");
  }
  if (throttled_ > 0) {
    lines.emplace_back(
        "The CPUs were throttled while jobs ran, by heat or by a cgroup's quota, so their times "
        "may be too long. Run fewer at once, or lift the quota.");
  }
  const auto is_other_cpu = [this](const Machine& each) { return each.cpu != machines_[0].cpu; };
  if (std::ranges::any_of(machines_, is_other_cpu))
    lines.emplace_back("The jobs ran on different models of CPU, so their times do not compare.");
  return lines;
}

void Conditions::write(JsonWriter& json) const {
  json.field("hosts", std::vector<std::string>(hosts_.begin(), hosts_.end()));
  json.field("started_at",
             first_start_ ? std::optional(format_timestamp(*first_start_)) : std::nullopt);
  json.key("machines").open('[');
  for (const Machine& machine : machines_) write_machine(json, machine);
  json.close(']').key("limits").open('{');
  for (const auto& [key, range] : limits_)
    json.key(key).open('{').field("min", range.least).field("max", range.most).close('}');
  json.close('}');
}

}  // namespace ringfence
