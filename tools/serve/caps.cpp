#include "tools/serve/caps.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "core/support/try.hpp"

namespace ringfence {
namespace {

template <class Value>
struct CappedKey {
  std::string_view name;
  std::optional<Value> Job::*member;
  int resource = -1;  ///< The rlimit that a job inherits without the key.
};

constexpr auto kCappedTimes =
    std::to_array<CappedKey<Duration>>({{"timeout", &Job::timeout}, {"cpu_time", &Job::cpu_time}});
constexpr auto kCappedCounts = std::to_array<CappedKey<std::uint64_t>>({
    {"memory", &Job::memory},
    {"pids", &Job::pids},
    {"file_size", &Job::file_size, RLIMIT_FSIZE},
    {"open_files", &Job::open_files, RLIMIT_NOFILE},
    {"address_space", &Job::address_space, RLIMIT_AS},
    {"stack", &Job::stack, RLIMIT_STACK},
    {"tmp_size", &Job::tmp_size},
    {"output_max", &Job::output_max},
    {"cpus", &Job::cpus},
});

void for_each_capped_key(auto visit) {
  std::ranges::for_each(kCappedTimes, visit);
  std::ranges::for_each(kCappedCounts, visit);
}

bool captures_a_stream(const Job& job) {
  return (job.stdout_file.empty() && !job.descriptor_map.contains(1)) ||
         (job.stderr_file.empty() && !job.descriptor_map.contains(2));
}

}  // namespace

Status Caps::add(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos)
    return bad_input(quote(text) + " has no value; write KEY=VALUE, as in timeout=10m");
  std::string key(text.substr(0, equals));
  std::ranges::replace(key, '-', '_');
  std::vector<std::string_view> names{"grace"};
  for_each_capped_key([&](const auto& each) { names.push_back(each.name); });
  if (std::ranges::count(names, key) == 0)
    return bad_input(quote(key) + " is not a limit; " + guess_among(key, names));
  RF_CHECK(set_job_option(ceilings_, key, text.substr(equals + 1)));
  given_[key] = key + std::string(text.substr(equals));
  return Ok{};
}

Status Caps::complete(Job& defaults) {
  ceilings_.argv = {"true"};
  if (const Status sound = check_job(ceilings_); !sound) return within("--cap", sound.error());
  // With a long grace, a job that ignores SIGTERM would outlast any timeout.
  if (!given_.contains("grace"))
    ceilings_.grace =
        ceilings_.timeout ? std::max(*ceilings_.timeout, defaults.grace) : Duration::max();
  for (const auto& key : kCappedCounts) {
    std::optional<std::uint64_t>& ceiling = ceilings_.*key.member;
    rlimit limit{};
    if (!ceiling || key.resource < 0 ||
        getrlimit(static_cast<__rlimit_resource_t>(key.resource), &limit) != 0)
      continue;
    ceiling = std::min<std::uint64_t>(*ceiling, limit.rlim_max);
    if_unset_.*key.member = limit.rlim_cur;
  }
  if_unset_.tmp_size = kDefaultScratchSize;
  for_each_capped_key([&](const auto& key) {
    if (ceilings_.*key.member)
      defaults.*key.member = std::min(defaults.*key.member, ceilings_.*key.member);
  });
  return Ok{};
}

Words Caps::apply(Job& job) const {
  Words lowered;
  if (given_.empty()) return lowered;
  if (ceilings_.output_max && !job.output_max && captures_a_stream(job))
    job.output_max = std::min(*ceilings_.output_max, kDefaultOutputMax);
  for_each_capped_key([&](const auto& key) {
    const auto& ceiling = ceilings_.*key.member;
    auto& value = job.*key.member;
    if (!ceiling) return;
    if (value > ceiling) lowered.push_back(given_.at(std::string(key.name)));
    value = std::min(value.value_or((if_unset_.*key.member).value_or(*ceiling)), *ceiling);
  });
  job.grace = std::min(job.grace, ceilings_.grace);
  return lowered;
}

Words Caps::describe() const {
  Words all;
  for (const auto& [key, text] : given_) all.push_back(text);
  return all;
}

}  // namespace ringfence
